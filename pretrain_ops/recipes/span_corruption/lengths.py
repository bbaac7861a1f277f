"""T5's arithmetic: how many tokens are noise, in how many spans, and how long a text gives a full input."""

import bisect
from typing import NamedTuple


class Lengths(NamedTuple):
    text: int
    noise: int
    spans: int

    @classmethod
    def of_text(cls, text: int, noise_density: float, mean_span_length: float) -> "Lengths":
        """Each span follows a token that is kept, so a text of one token has none."""
        noise = min(max(round(text * noise_density), 1), text - 1)
        return cls(text, noise, min(max(round(noise / mean_span_length), 1), noise, text - noise))

    @classmethod
    def of_input(cls, inputs: int, noise_density: float, mean_span_length: float) -> "Lengths":
        """Find the longest text whose input fits."""

        def of(text: int) -> Lengths:
            return cls.of_text(text, noise_density, mean_span_length)

        texts = range(1, int((inputs + 1) / (1 - noise_density)) + 2)
        longest = of(bisect.bisect_right(texts, inputs, key=lambda text: of(text).inputs))
        # At one half, T5 keeps the labels as short as the inputs.
        return of(longest.text - 1) if noise_density == 0.5 and longest.labels > longest.inputs else longest

    @property
    def inputs(self) -> int:
        """The kept tokens, a sentinel for each span, and the end token."""
        return self.text - self.noise + self.spans + 1

    @property
    def labels(self) -> int:
        return self.noise + self.spans + 1
