"""A real sentence-transformers model that is tiny and untrained, so that nothing is downloaded."""

WORDS = [f"w{number}" for number in range(200)]
WINDOW = 16  # tokens, two of which mark its ends


def save_text_encoder(folder, pooling="mean"):
    import torch
    from sentence_transformers import SentenceTransformer
    from transformers import BertConfig, BertModel, BertTokenizer

    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "query", ":", *WORDS]
    sizes = {"hidden_size": 32, "intermediate_size": 64, "max_position_embeddings": WINDOW}
    config = BertConfig(vocab_size=len(tokens), num_hidden_layers=1, num_attention_heads=2, **sizes)
    torch.manual_seed(0)
    BertModel(config).save_pretrained(folder)
    BertTokenizer({token: place for place, token in enumerate(tokens)}).save_pretrained(folder)
    model = SentenceTransformer(str(folder), device="cpu")
    model[1].pooling_mode = pooling
    model.save(str(folder), create_model_card=False)
    return str(folder)


def texts_about(topics, rng):
    """Each topic has three words of its own. Some texts are longer than several windows."""
    lengths = rng.choice([6, 9, 12, 50], len(topics))
    return [
        " ".join(rng.choice(WORDS[3 * k : 3 * k + 3], n))
        for k, n in zip(topics, lengths, strict=True)
    ]
