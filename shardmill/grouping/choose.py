"""Which encoder a spec needs. Most need nothing else of this package."""

from typing import TYPE_CHECKING

from shardmill.features.encoder import Encoder
from shardmill.spec.model import Spec

if TYPE_CHECKING:
    from shardmill.features.fitted import Fitted


def encoder_for(spec: Spec, fitted: "Fitted | None" = None) -> Encoder:
    if "group" in spec.operators:
        from shardmill.grouping.encoder import GroupEncoder

        return GroupEncoder(spec, fitted)
    if any(feature.take is not None for feature in spec.features.values()):
        from shardmill.features.takes import TakingEncoder

        return TakingEncoder(spec, fitted)
    return Encoder(spec, fitted)
