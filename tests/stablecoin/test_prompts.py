import json
import re

import pytest

from irrevocable.errors import InputError
from irrevocable.stablecoin import ablations, blocks, cases, parsing, prompts, runs
from irrevocable.stablecoin.prompts import Wording
from support.market import noisy


@pytest.fixture(scope="module")
def features():
    return cases.embedded().features


def packet(features, wording, bars=None):
    return json.loads(prompts.build(features, wording, bars)[0].messages[-1]["content"])


def test_a_field_that_the_source_lacks_is_left_out(features):
    assert set(packet(features.loc[["USDC_2023030623"]], Wording())["change"]) == {"supply", "btc", "eth"}
    bare = cases.build(cases.Market({"X": noisy(1, 0)[["close"]]}))
    full = packet(bare.features, Wording("full"), bare.bars)
    assert "change" not in full
    assert (len(full["daily_lookback_table"]), len(full["last_48_hourly_observations"])) == (30, 48)
    assert set(full["last_48_hourly_observations"][0]) == {"hour", "close"}


def test_a_full_packet_needs_prices(features):
    with pytest.raises(InputError, match="set prices"):
        prompts.build(features, Wording("full"))


@pytest.mark.parametrize("kind", ["summary", "full"])
def test_an_anonymous_prompt_is_the_same_for_another_coin_size_year_and_market(kind):
    def messages(coin, weeks_later, scale, anonymous):
        bars, btc = noisy(1, 0).eval(f"volume_usd = volume_usd * {scale}"), noisy(1, scale)
        bars, btc = (table.shift(7 * weeks_later, freq="D") for table in (bars, btc))
        built = cases.build(cases.Market({coin: bars}, {"BTC": btc}))
        return prompts.build(built.features, Wording(kind, anonymous=anonymous), built.bars)[0].messages

    assert messages("USDC", 0, 1, True) == messages("DAI", 60, 64, True)
    assert messages("USDC", 0, 1, False) != messages("DAI", 60, 64, False)


@pytest.mark.parametrize("prompt", ["neutral", "risk_sensitive"])
def test_both_prompts_define_the_classes_and_the_probability(features, prompt):
    system = prompts.build(features.head(1), Wording(prompt=prompt))[0].messages[0]["content"]
    for phrase in ("6 hours at 50", "mean of 10", "3 hours in a row at 100", "the probability of a depeg"):
        assert phrase in system


def test_a_summary_prompt_fits_a_small_context(features):
    wording = Wording(prompt="risk_sensitive", examples=True)
    texts = ("".join(message["content"] for message in one.messages) for one in prompts.build(features, wording))
    # Counting every digit and mark as a token, and each word as one, is more than SmolLM2's tokenizer does.
    assert max(len(re.findall(r"[A-Za-z]+|\S", text)) for text in texts) < 1500


def test_worked_examples_are_valid_and_the_same_for_every_case(features):
    first, last = (one.messages[:-1] for one in prompts.build(features.iloc[[0, -1]], Wording(examples=True)))
    assert first == last
    assert [parsing.parse(message["content"]).strict for message in first[2::2]] == [True] * 3


def test_the_recorded_prompts_are_those_that_the_code_makes(features):
    run = runs.read(runs.BOOK_RUN)
    ids = blocks.select(cases.embedded().outcomes, "enriched")
    texts = run.prompt_texts()
    assert list(texts) == list(ids)
    for one in prompts.build(features.loc[ids], Wording(examples=True, rationale=False)):
        assert all(message["content"] in texts[one.case_id] for message in one.messages)
    assert all(arm.complete and not arm.is_mock for arm in ablations.recorded().values())
    assert run.replies["prompt_tokens"].max() + run.settings["max_tokens"] < 2048
