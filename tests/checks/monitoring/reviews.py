"""Reviews of products and of films (Kotzias et al. 2015), as a real model embeds them."""

import numpy as np
import polars as pl

import mlgate

MODEL = "Xenova/all-MiniLM-L6-v2"
POLICY = {"monitor": [{"check": "feature_drift"}]}


def embedded(folder):
    """1,000 vectors of length 1 for products, and 1,000 for films."""
    from huggingface_hub import hf_hub_download
    from onnxruntime import InferenceSession
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    tokenizer.no_padding()
    network = InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx"))

    def vector(line):
        ids = np.array([tokenizer.encode(line.rpartition("\t")[0]).ids])
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        mean = network.run(None, inputs)[0][0].mean(axis=0)
        return mean / np.linalg.norm(mean)

    texts = ((folder / f"reviews_{name}.tsv").read_text(encoding="utf-8") for name in ("amazon", "imdb"))
    return [np.array([vector(line) for line in text.rstrip("\n").split("\n")]) for text in texts]


def watched(products, films, seed, reference=500, window=500):
    """The findings on a window of other products, and on one in which a fifth are films."""
    rng = np.random.default_rng(seed)
    before, after = np.split(rng.permutation(products)[: reference + window], [reference])
    mixed = np.vstack([after[window // 5 :], rng.permutation(films)[: window // 5]])
    profile = mlgate.profile(pl.DataFrame({"review": before}), POLICY)
    return [mlgate.monitor(pl.DataFrame({"review": each}), POLICY, profile).findings[0] for each in (after, mixed)]
