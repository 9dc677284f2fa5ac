"""One sigmoid neuron learns ten reviews from zero weights, and learns a coincidence along with them.

The reviews were written for this project and are model-labelled: 1 is praise and 0 is not.
"""

import thalweg

LABELLED = {
    "great acting and a great story": 1,
    "boring story and awful acting": 0,
    "saw it on tuesday and loved it": 1,
    "saw it and hated it": 0,
    "a fun film for a tuesday": 1,
    "not a great film": 0,
    "loved the story": 1,
    "the film was awful": 0,
    "the film was not boring": 1,
    "a boring story": 0,
}
reviews, labels = list(LABELLED), list(LABELLED.values())

model = thalweg.Classifier(recipe="textbook", hidden=(), init="zeros", learning_rate=1.0, epochs=50)
model.fit(reviews, labels)

print("steps    loss  right")
for steps in (0, 1, 2, 5, 10, 20, 49):
    loss, score = model.history_["loss"][steps], model.history_["score"][steps]
    print(f"{steps:5}  {loss:.4f}  {round(score * len(reviews)):2}/{len(reviews)}")

# A text of one word is a row of counts with a single 1, which picks out that word's weight.
words = ["loved", "tuesday", "great", "boring", "awful"]
weights = (model.encode(words) @ model.weights_[0])[:, 0]
print("\nword     weight")
for word, weight in zip(words, weights, strict=True):
    print(f"{word:8} {weight:+6.2f}")
print('\n"tuesday" is no opinion. It happens to occur only in praise, and ten rows cannot tell.')
