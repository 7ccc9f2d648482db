"""Pretrained tokenizers, as files of the dataset."""

import hashlib
from dataclasses import replace

from shardmill import storage
from shardmill.features import tokenizers
from shardmill.plan.model import Plan
from shardmill.publishing.folders import Folders
from shardmill.spec.feature import Tokenizer
from shardmill.spec.model import Spec


def with_staged_tokenizers(folders: Folders, plan: Plan) -> Spec:
    """Each pretrained tokenizer as a file of the dataset, so that neither workers nor serving need a hub."""
    features, paths = dict(plan.spec.features), plan.tokenizers
    for name, feature in features.items():
        if (source := feature.pretrained) is None:
            continue
        if source not in paths:
            data = tokenizers.fetch_pretrained(
                storage.join(plan.inherited.folder, source) if plan.inherited else source
            )
            paths[source] = tokenizer_path(data)
            storage.write(folders.staged(paths[source]), data)
        if feature.max_length is not None and plan.inherited is None:
            tokenizers.check_max_length(name, storage.read(folders.staged(paths[source])), feature.max_length)
        features[name] = replace(feature, tokenizer=Tokenizer(pretrained=paths[source]))
    return replace(plan.spec, features=features)


def tokenizer_path(data: bytes) -> str:
    return f"tokenizers/{hashlib.sha256(data).hexdigest()[:16]}.json"
