"""Writes reviews.csv, the tutorial's made-up restaurant reviews, from a seed: make_reviews.py [FILE]."""

import csv
import random
import sys
from pathlib import Path

ROWS, BAD_ROW = 600, 41
CITIES = {"Lyon": 0.3, "Naples": 0.3, "Osaka": 0.0, "Leeds": -0.3, "São Paulo": -0.3}
DISHES = ["soup", "pizza", "bread", "duck", "salad", "tea"]
FOOD = {"delicious": 1.2, "fresh": 0.8, "fine": 0.0, "bland": -0.8, "cold": -1.2}
STAFF = {"friendly": 0.8, "helpful": 0.6, "busy": -0.2, "rude": -1.0}


def review(chance):
    """The stars follow the words, the city and the wait, with some noise. The price has no effect."""
    city, food, staff = (chance.choice(list(each)) for each in (CITIES, FOOD, STAFF))
    dish, wait, price = chance.choice(DISHES), chance.randint(2, 60), round(chance.uniform(4, 40), 2)
    text = chance.choice([f"The {dish} was {food}, and the staff {staff}.", f"{food.title()} {dish}, {staff} staff!"])
    stars = round(3.4 + FOOD[food] + STAFF[staff] + CITIES[city] - (wait - 30) / 30 + chance.gauss(0, 0.3))
    return [text, city, "" if chance.random() < 0.08 else price, wait, min(max(stars, 1), 5)]


def main(path):
    chance = random.Random(7)
    rows = [review(chance) for _ in range(ROWS)]
    rows[BAD_ROW][3] = "ages"  # for the tutorial to find
    with open(path, "w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([["review", "city", "price", "wait", "stars"], *rows])


if __name__ == "__main__":
    main(sys.argv[1] if sys.argv[1:] else Path(__file__).with_name("reviews.csv"))
