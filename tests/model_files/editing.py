"""Changing a model file while keeping its checksums right."""

import json
from io import BytesIO
from zipfile import ZIP_STORED, ZipFile

import numpy as np


def members_of(file):
    with ZipFile(file) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zipped(members, compression=ZIP_STORED):
    buffer = BytesIO()
    with ZipFile(buffer, "w", compression) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def npy(array):
    buffer = BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


def edited(path, change):
    """Let `change` alter the manifest in place."""
    members = members_of(path)
    manifest = json.loads(members["model.json"])
    change(manifest)
    path.write_bytes(zipped(members | {"model.json": json.dumps(manifest)}))
    return path


def slots(tree):
    """Every (container, key) of a JSON tree, outermost first."""
    if isinstance(tree, dict | list):
        for key in list(tree) if isinstance(tree, dict) else range(len(tree)):
            yield tree, key
            yield from slots(tree[key])


def nodes(tree, kind):
    return [node for node, key in slots(tree) if key == "type" and node[key] == kind]
