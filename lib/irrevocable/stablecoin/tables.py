"""Compact tables for readers; `metrics.leaderboard` has every figure for programs."""

import re
from collections.abc import Mapping
from itertools import combinations

import pandas as pd

from irrevocable import stats
from irrevocable.stablecoin import metrics
from irrevocable.stablecoin.labels import CLASSES, DEPEG, LABEL

Systems = Mapping[str, pd.DataFrame]


def class_counts(outcomes: pd.DataFrame, by: str | pd.Series) -> pd.DataFrame:
    """The cases of each class, and the depegs, in each group and in all."""
    flags = pd.DataFrame(
        {"cases": True} | {name: outcomes[LABEL] == name for name in CLASSES} | {"depeg": outcomes[DEPEG]}
    )
    counts = flags.groupby(outcomes[by] if isinstance(by, str) else by).sum()
    return pd.concat([counts, counts.sum().to_frame("all").T]).rename_axis(counts.index.name)


def agreement(rows: pd.Series, columns: pd.Series, name: str) -> pd.DataFrame:
    """How two sets of labels classify the cases that they share."""
    counts = pd.crosstab(*rows.align(columns, join="inner")).reindex(index=CLASSES, columns=CLASSES, fill_value=0)
    return counts.add_prefix("ours: ").rename_axis(index=name)


def ranked(systems: Systems) -> dict[str, pd.DataFrame]:
    """The systems, best macro-F1 first."""
    return dict(sorted(systems.items(), key=lambda item: -metrics.f1_scores(metrics.confusion(item[1])).mean()))


def in_numbers(table: pd.DataFrame) -> pd.DataFrame:
    """A table for a file: its index as columns, and each rate or estimate as a number beside its bounds."""
    rows = []
    for record in table.reset_index().to_dict("records"):
        row = {}
        for heading, cell in record.items():
            name = re.sub(r"\W+", "_", str(heading)).lower()
            row[name] = cell.value if hasattr(cell, "low") else cell
            parts = ("low", "high", "count", "total") if hasattr(cell, "low") else ()
            row |= {f"{name}_{part}": getattr(cell, part) for part in parts if hasattr(cell, part)}
        rows.append(row)
    return pd.DataFrame(rows)


def headline(systems: Systems) -> pd.DataFrame:
    """Macro-F1, with harm beside needless alarms. A case without an answer raises no alarm, so any are counted too."""
    rows = {
        name: {
            "macro-F1": metrics.macro_f1(scored),
            "missed stress": metrics.missed_stress(scored),
            "false alarms": metrics.false_alarms(scored),
            "no answer": int((scored["label"] == metrics.INVALID).sum()),
        }
        for name, scored in ranked(systems).items()
    }
    table = pd.DataFrame.from_dict(rows, orient="index").rename_axis("system")
    return table if table["no answer"].any() else table.drop(columns="no answer")


def paired(systems: Systems, references: tuple[str, ...]) -> pd.DataFrame:
    """Each system's lead in macro-F1 over each reference, on the cases that both were given."""
    rows = {
        name: {
            f"over {other}": None if other == name else metrics.macro_f1(scored, systems[other]) for other in references
        }
        for name, scored in ranked(systems).items()
    }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("system")


def every_pair(systems: Systems) -> pd.DataFrame:
    """The paired difference in macro-F1 between each system and each one ranked below it."""
    rows = []
    for (name, scored), (other, rival) in combinations(ranked(systems).items(), 2):
        lead, cases = metrics.macro_f1(scored, rival), len(scored.index.intersection(rival.index))
        rows.append((name, other, cases, lead.value, lead.low, lead.high, lead.within_noise))
    return pd.DataFrame(rows, columns=["system", "other", "cases", "macro_f1_lead", "low", "high", "within_noise"])


def confusions(systems: Systems) -> pd.DataFrame:
    """Every system's confusion matrix, a row for each true class."""
    matrices = {
        name: pd.DataFrame(metrics.confusion(scored).astype(int), CLASSES, metrics.CALLS)
        for name, scored in systems.items()
    }
    return pd.concat(matrices, names=["system", "actual"]).add_prefix("called ")


def reliabilities(systems: Systems, chance: str) -> pd.DataFrame:
    """For each system, how often a depeg (`p_depeg`) or a week that is not stable followed each range of forecasts."""
    curves = {}
    for name, scored in systems.items():
        event = scored["actual_depeg"] if chance == "p_depeg" else scored["actual"] != "stable"
        curves[name] = metrics.reliability(scored[chance], event, scored["week"])
    return pd.concat(curves, names=["system", None]).droplevel(1)


def onsets(systems: Systems, previous: pd.Series) -> pd.DataFrame:
    """After a week without stress: new stress that was flagged, beside flags on weeks that had none.

    `previous` is each case's class of the week before. An alarm is a call of stress; a warning is that or watch.
    """
    rows = {}
    for name, scored in systems.items():
        calm = scored[previous[scored.index] != "stress"]
        onset, weeks = calm["actual"] == "stress", calm["week"]
        for level, calls in {"alarm": ("stress",), "warning": ("watch", "stress")}.items():
            flagged = calm["label"].isin(calls)
            rows[name, level] = {
                "onsets flagged": stats.clustered_rate(flagged[onset], weeks[onset]),
                "other weeks flagged": stats.clustered_rate(flagged[~onset], weeks[~onset]),
            }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis(["system", "flag"])


def alarm_curve(
    scored: pd.DataFrame, cutoffs: tuple[float, ...] = (0.5, 0.3, 0.1, 0.03, 0.01, 0.003, 0.001)
) -> pd.DataFrame:
    """The stress weeks caught and the other weeks alarmed, if an alarm rang at each chance of stress."""
    stress, weeks = scored["actual"] == "stress", scored["week"]
    rows = [
        [stats.clustered_rate(scored.loc[group, "p_stress"] >= cutoff, weeks[group]) for group in (stress, ~stress)]
        for cutoff in cutoffs
    ]
    return pd.DataFrame(rows, pd.Index(cutoffs, name="cutoff"), ["caught", "false alarms"])


def validity(scored: pd.DataFrame) -> pd.DataFrame:
    """What became of each call."""
    status, strict = scored["status"], scored["strict"].astype(bool)
    outcomes = {
        "valid as written": strict,
        "valid after repair": status == "ok",
        "unreadable": status == "unreadable",
        "transport error": status == "error",
        "not asked": status == "missing",
    }
    rates = {name: stats.clustered_rate(flags, scored["week"]) for name, flags in outcomes.items()}
    return pd.Series(rates, name="share of cases").rename_axis("reply").to_frame()
