"""Pretrained tokenizers, as files of the dataset."""

import hashlib
from dataclasses import replace

from shardmill import storage
from shardmill.errors import UsageError, quoted
from shardmill.features import subwords, tokenizers
from shardmill.kernels.strings import Strings
from shardmill.plan.model import Plan
from shardmill.publishing.folders import Folders
from shardmill.spec.feature import Feature, Tokenizer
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
        if (feature.max_length or feature.end_token) and plan.inherited is None:
            _check(name, feature, storage.read(folders.staged(paths[source])), plan.notices)
        features[name] = replace(feature, tokenizer=Tokenizer(pretrained=paths[source]))
    return replace(plan.spec, features=features)


def _check(name: str, feature: Feature, data: bytes, notices: list[str]) -> None:
    tokenizer = tokenizers.load_pretrained(data, None)
    is_pair = feature.is_pair or "*" in "".join(feature.columns)
    special = subwords.encode(tokenizer, *[Strings.of([""])] * (1 + is_pair)).ids.tolist()
    if feature.room is not None and feature.room <= len(special):
        end = ", and the end token" if feature.end_token else ""
        raise UsageError(
            f"features.{name}.max_length: must exceed the {len(special)} special tokens that the tokenizer adds{end}."
        )
    if feature.end_token:
        end_id = subwords.id_of(tokenizer, feature.end_token, f"features.{name}.end_token")
        if subwords.special_tokens(tokenizer)[1][-1:] == [end_id]:
            notices.append(
                f"The tokenizer of {quoted(name)} already ends each text with {quoted(feature.end_token)}, so "
                "`end_token` adds a second one."
            )


def tokenizer_path(data: bytes) -> str:
    return f"tokenizers/{hashlib.sha256(data).hexdigest()[:16]}.json"
