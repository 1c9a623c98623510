"""Writes the example tables, which are invented: `python examples/generate.py`."""

from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl


def with_gaps(values: np.ndarray, share: float, rng: np.random.Generator) -> list[object]:
    return [None if rng.random() < share else value for value in values.tolist()]


def churn(rng: np.random.Generator, n: int = 400) -> pl.DataFrame:
    tenure, calls = rng.integers(1, 73, n), rng.poisson(1.5, n)
    plan = rng.choice(3, n, p=[0.45, 0.35, 0.2])
    charge = np.round(25 + 22 * plan + rng.gamma(4, 4, n), 2)
    contract = rng.choice(["monthly", "yearly", "two-year"], n, p=[0.55, 0.3, 0.15])
    score = 2.6 * (contract == "monthly") - 0.07 * tenure + 1.1 * calls + 0.04 * charge - 4
    return pl.DataFrame(
        {
            "age": with_gaps(rng.integers(18, 80, n), 0.05, rng),
            "tenure_months": tenure,
            "monthly_charge": with_gaps(charge, 0.03, rng),
            "support_calls": calls,
            "plan": np.array(["basic", "plus", "premium"])[plan],
            "contract": contract,
            "region": with_gaps(rng.choice(["north", "south", "east", "west"], n), 0.04, rng),
            "churned": np.where(score + rng.logistic(0, 0.6, n) > 0, "yes", "no"),
        }
    )


def rents(rng: np.random.Generator, n: int = 300) -> pl.DataFrame:
    area, days = np.round(rng.gamma(7, 10, n), 1), rng.integers(0, 900, n)
    district, balcony = rng.choice(4, n), rng.random(n) < 0.4
    rent = 250 + area * np.array([17, 13, 11, 9])[district] + 70 * balcony + 0.15 * days
    return pl.DataFrame(
        {
            "listing_id": [f"L-{number}" for number in rng.permutation(n) + 1000],
            "listed_on": [date(2023, 1, 1) + timedelta(day) for day in days.tolist()],
            "district": np.array(["Old Town", "Côte Verte", "Mühlbach", "Docks, East"])[district],
            "area_m2": area,
            "rooms": np.maximum(np.round(area / 28 + rng.normal(0, 0.5, n)), 1).astype(int),
            "built": with_gaps(rng.integers(1900, 2023, n), 0.08, rng),
            "balcony": balcony,
            "rent": np.round(rent + 45 * rng.standard_t(4, n), 2),
        }
    )


def seeds(rng: np.random.Generator, n: int = 150) -> pl.DataFrame:
    variety = rng.permutation(n) % 3
    centres = np.array([[5.2, 2.9, 31.0], [6.1, 3.5, 44.0], [5.4, 3.6, 36.0]])
    sizes = np.round(centres[variety] + rng.normal(size=(n, 3)) * [0.3, 0.2, 3.5], 2)
    frame = pl.DataFrame(sizes, schema=["length_mm", "width_mm", "mass_mg"])
    return frame.with_columns(variety=np.array(["amber", "durum", "spelt"])[variety])


def payments(rng: np.random.Generator, n: int = 1200) -> pl.DataFrame:
    amount, hour = np.round(rng.lognormal(3.6, 1, n), 2), rng.integers(0, 24, n)
    abroad, card_age = rng.random(n) < 0.15, rng.integers(1, 120, n)
    score = 1.3 * np.log(amount) + 2 * abroad + 1.6 * (hour < 6) - 0.025 * card_age - 7.7
    return pl.DataFrame(
        {
            "amount": amount,
            "hour": hour,
            "abroad": abroad,
            "card_age_months": card_age,
            "status": np.where(score + rng.logistic(0, 0.7, n) > 0, "fraud", "ok"),
        }
    )


def sales(rng: np.random.Generator, n: int = 420) -> pl.DataFrame:
    days = [date(2024, 1, 1) + timedelta(day) for day in range(n)]
    offer, warmth = rng.random(n) < 0.15, 12 - 9 * np.cos(np.arange(n) / 58) + rng.normal(0, 3, n)
    weekday = np.array([0, -8, -5, 0, 15, 45, 30])[[day.weekday() for day in days]]
    level = 180 + 0.1 * np.arange(n) + np.cumsum(rng.normal(0, 1, n))
    loaves = level + weekday + 35 * offer - 1.2 * warmth + rng.normal(0, 9, n)
    return pl.DataFrame(
        {
            "day": days,
            "on_offer": offer,
            "temperature": warmth.round(1),
            "loaves": loaves.round().astype(int),
        }
    )


def visits(rng: np.random.Generator, n: int = 60, each: int = 5) -> pl.DataFrame:
    patient, dose = np.repeat(np.arange(n), each), rng.choice([0, 5, 10, 20], n * each)
    age, weight = rng.integers(30, 85, n), np.round(rng.normal(80, 13, n), 1)
    own = 90 + 0.5 * age + 0.25 * weight + rng.normal(0, 8, n)
    return pl.DataFrame(
        {
            "patient": [f"P{number:03}" for number in patient],
            "age": age[patient],
            "weight_kg": weight[patient],
            "dose_mg": dose,
            "pressure": np.round(own[patient] - 1.2 * dose + rng.normal(0, 3, n * each), 1),
        }
    )


def tickets(rng: np.random.Generator, n: int = 240) -> pl.DataFrame:
    matters = {
        "billing": "I was charged twice|the invoice is wrong|my refund has not come|"
        "the price went up|my card was declined",
        "delivery": "the parcel is late|the box came damaged|the courier left no note|"
        "tracking shows nothing|it went to my old address",
        "login": "my password is refused|the reset link has expired|I am locked out|"
        "the code never arrives|the app signs me out",
    }
    openings = ["Hello,", "Hi there,", "Good morning,", "Sorry to write again, but", "Once more"]
    times = ["today", "since Monday", "this week", "for the second time", "as of last night"]
    endings = ["Please help.", "Can you look into it?", "Thank you.", "This is urgent.", "Why?"]
    about = rng.choice(list(matters), n)
    return pl.DataFrame(
        {
            "message": [
                f"{rng.choice(openings)} {rng.choice(matters[team].split('|'))} "
                f"{rng.choice(times)}. {rng.choice(endings)}"
                for team in about
            ],
            "channel": rng.choice(["email", "chat"], n),
            "team": np.where(rng.random(n) < 0.08, rng.permutation(about), about),
        }
    )


if __name__ == "__main__":
    for make in (churn, rents, seeds, payments, sales, visits, tickets):
        make(np.random.default_rng(0)).write_csv(Path(__file__).with_name(f"{make.__name__}.csv"))
