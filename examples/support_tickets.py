"""Route support tickets from raw text, add an intent, save the model and serve single rows.

The tickets are made up, and far too few for a real router. Needs the `storage` extra.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from polytomy import OneVsOneClassifier, load, save

TICKETS = {
    "billing": [
        "I was charged twice this month",
        "The invoice shows the wrong amount",
        "Why was my card charged again?",
        "Please send a copy of my last invoice",
        "I need a refund for a double charge",
    ],
    "login": [
        "I forgot my password",
        "The password reset link has expired",
        "I am locked out and can't log in",
        "The login page rejects my password",
        "No code arrives when I try to log in",
    ],
    "shipping": [
        "My parcel has not been delivered",
        "Where is the tracking number?",
        "The parcel went to my old address",
        "Delivery is a week late",
        "Tracking says delivered but nothing came",
    ],
}
NEW_TICKETS = {
    "cancellation": [
        "Please cancel my subscription",
        "How do I close my account?",
        "I want to end my plan today",
        "Cancel the plan before it renews",
        "Stop my subscription and close the account",
    ],
}


def texts_and_intents(tickets):
    texts = [text for examples in tickets.values() for text in examples]
    intents = [intent for intent, examples in tickets.items() for _ in examples]
    return texts, intents


# Hashing learns no vocabulary, so new tickets leave the old ones' features as they were.
vectorizer = HashingVectorizer(analyzer="char_wb", ngram_range=(3, 5), n_features=2**15)
classifier = OneVsOneClassifier(LinearSVC())
router = make_pipeline(vectorizer, classifier).fit(*texts_and_intents(TICKETS))

# Only the three pairs with the new intent are fitted.
texts, intents = texts_and_intents(TICKETS | NEW_TICKETS)
classifier.add_classes(vectorizer.transform(texts), intents)

with TemporaryDirectory() as folder:
    save(router, Path(folder, "router.polytomy"))
    served = load(Path(folder, "router.polytomy"))

for ticket in ["My password stopped working", "Has my parcel left yet?", "I'd like to cancel"]:
    print(f"{served.predict([ticket])[0]:<14}{ticket}")
