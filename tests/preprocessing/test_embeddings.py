"""Pretrained text embeddings, from a small generated model in a local directory."""

import shutil
import subprocess

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file
from sklearn.linear_model import Ridge
from tokenizers import Tokenizer, models, pre_tokenizers

from riskhull import Auto, Model, RobustRidge
from riskhull.learners import embedding_ridge, sparse_linear
from riskhull.learners.embedding_ridge import EmbeddingTask
from riskhull.learners.sparse_linear import SparseTask
from riskhull.metrics import Metric
from riskhull.model_selection.splitters import KFold
from riskhull.preprocessing.embeddings import SETTING, load_embeddings
from riskhull.preprocessing.encoder import TableEncoder
from riskhull.tables.sources import as_table
from riskhull.training.data import TrainingData

RNG = np.random.default_rng(0)
WORDS = np.array(sorted({"".join(RNG.choice([*"abcdefghijklmnop"], 7)) for _ in range(630)}))
RNG.shuffle(WORDS)
FILLERS, SYNONYMS = WORDS[:30], WORDS[30:].reshape(3, 200)


@pytest.fixture
def model_directory(tmp_path, monkeypatch):
    """The synonyms of each of three topics have similar vectors."""
    rng = np.random.default_rng(1)
    vocabulary = {word: index for index, word in enumerate([*WORDS.tolist(), "[UNK]"])}
    tokenizer = Tokenizer(models.WordLevel(vocabulary, unk_token="[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.add_special_tokens(["[UNK]"])
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    vectors = 0.3 * rng.normal(size=(len(vocabulary), 16))
    vectors[30:-1] += 3 * rng.normal(size=(3, 16)).repeat(200, axis=0)
    save_file({"embeddings": vectors.astype(np.float32)}, tmp_path / "model.safetensors")
    monkeypatch.setenv(SETTING, str(tmp_path))
    return tmp_path


def make_texts(n_rows, seed):
    """Four fillers, and then one synonym of the row's topic."""
    rng = np.random.default_rng(seed)
    y = rng.integers(3, size=n_rows)
    keywords = SYNONYMS[y, rng.integers(200, size=n_rows)]
    return {"text": [" ".join([*rng.choice(FILLERS, 4), word]) for word in keywords]}, y


def make_training_data(n_rows):
    X, y = make_texts(n_rows, 0)
    encoder, splitter = TableEncoder.fit(as_table(X), standardize=True), KFold(n_rows, 0, labels=y)
    weights = np.random.default_rng(0).uniform(0.5, 1.5, n_rows)
    return TrainingData(
        encoded=encoder.parse_training(as_table(X)).transform(),
        features=encoder.features,
        y=y,
        n_classes=3,
        metric=Metric(metric="error_rate"),
        weights=weights / weights.mean(),
        splitter=splitter,
        splits=splitter.make_folds(3),
    )


def predict_with_scikit_learn(F, data, alpha, train, rows):
    ridge = Ridge(alpha=alpha).fit(F[train], data.targets[train], data.weights[train])
    return ridge.predict(F[rows])


def test_embedding_is_the_normalized_weighted_sum_of_known_tokens(model_directory):
    vectors = load_file(model_directory / "model.safetensors")["embeddings"][[0, 40, 40]]
    expected = np.linalg.norm(vectors, axis=1) ** -0.4 @ vectors
    texts = [f"{WORDS[0]} unknown {WORDS[40]} {WORDS[40]}", "", "unknown \ud83d"]
    actual = load_embeddings().embed_texts(texts)
    np.testing.assert_allclose(actual[0], expected / np.linalg.norm(expected), atol=0.01)
    assert not actual[1:].any()


def test_model_learns_unseen_synonyms_and_is_self_contained(model_directory, monkeypatch):
    (X, y), (X_new, y_new) = make_texts(120, 0), make_texts(200, 1)
    content = Auto().fit(X, y).model_.to_bytes()
    shutil.rmtree(model_directory)
    monkeypatch.setenv(SETTING, "none")
    model = Model.from_bytes(content)
    assert np.mean(model.predict(X_new).predictions != y_new) < 0.03

    explained = model.predict({"text": X_new["text"][:5]}, explain=True)
    for text, words in zip(X_new["text"], explained.words, strict=False):
        word, effect = next(iter(words["text"].items()))
        assert word == text.split()[-1] and effect > 0
    sums = np.add(explained.base, [each["text"] for each in explained.contributions])
    assert sums == pytest.approx(np.max(explained.probabilities, axis=1))

    fitted = Auto().fit(X, y)
    assert "no_text_embeddings" in [notice.code for notice in fitted.result_.notices]
    assert np.mean(fitted.predict(X_new) != y_new) > 0.3


def test_unused_embeddings_are_not_stored(model_directory):
    X, y = make_texts(60, 0)
    model = RobustRidge().fit(X, y + 0.5).model_
    assert model.encoder.transformers[0].embeddings is None
    assert len(model.predict({"text": X["text"][:1]}, explain=True).words) == 1


def test_failed_download_is_logged_and_not_repeated(monkeypatch, caplog):
    commands = []

    def fail_download(command, **options):
        commands.append(command)
        return subprocess.CompletedProcess(command, 1, stderr="no connection")

    monkeypatch.setattr(subprocess, "run", fail_download)
    monkeypatch.setenv(SETTING, "example/absent-model@v1")
    assert load_embeddings() is load_embeddings() is None
    assert len(commands) == 1 and commands[0][3:5] == ["example/absent-model", "v1"]
    assert "no connection" in caplog.text


def test_damaged_directory_gives_no_embeddings(model_directory, caplog):
    save_file({"embeddings": np.ones((5, 4), np.float32)}, model_directory / "model.safetensors")
    assert load_embeddings() is None and "5 vectors for 631 tokens" in caplog.text


@pytest.mark.parametrize("max_dual_ratio", [0, 1.5], ids=["primal", "dual"])
def test_embedding_ridge_matches_scikit_learn(model_directory, monkeypatch, max_dual_ratio):
    monkeypatch.setattr(embedding_ridge, "_MAX_DUAL_RATIO", max_dual_ratio)
    data, rows = make_training_data(90), np.arange(90)
    result = EmbeddingTask(alpha=1.5, folds=(0, 1, 2)).fit(data)
    F = result.predictor.feature_map.transform(data.encoded.embeddings).astype(np.float64)
    expected = predict_with_scikit_learn(F, data, 1.5, rows, rows)
    np.testing.assert_allclose(result.predictor.predict(data.encoded), expected, atol=2e-3)
    train, validation = data.splits[1].train, data.splits[1].validation
    train = np.delete(rows, validation[0]) if max_dual_ratio else train
    expected = predict_with_scikit_learn(F, data, 1.5, train, validation[:1])
    np.testing.assert_allclose(result.fold_scores[1][0, :1], expected, atol=2e-3)


@pytest.mark.parametrize("allows_leave_one_out", [True, False])
def test_direct_solver_of_folded_ngrams_matches_scikit_learn(
    model_directory, monkeypatch, allows_leave_one_out
):
    monkeypatch.setattr(sparse_linear, "MAX_NGRAM_EFFECTS", 900)
    monkeypatch.setattr(KFold, "allows_leave_one_out", allows_leave_one_out)
    monkeypatch.setattr(SparseTask, "_estimate_direct_seconds", lambda self, data: 0)
    data, rows = make_training_data(90), np.arange(90)
    result = SparseTask(ridges=(0.5,), folds=(0, 1, 2)).fit(data)
    ngrams = data.encoded.ngrams.toarray().astype(np.float64)
    F = ngrams @ (np.arange(ngrams.shape[1])[:, None] % 300 == np.arange(300))
    expected = predict_with_scikit_learn(F, data, 0.5, rows, rows)
    np.testing.assert_allclose(result.predictor.predict(data.encoded), expected, atol=5e-3)
    train, validation = data.splits[1].train, data.splits[1].validation
    train = np.delete(rows, validation[0]) if allows_leave_one_out else train
    expected = predict_with_scikit_learn(F, data, 0.5, train, validation[:1])
    np.testing.assert_allclose(result.fold_scores[1][0, :1], expected, atol=2e-3)
