"""The runner's decisions, on given figures. `python3 -m unittest discover -t bench -s bench/runner` runs them."""

import unittest
from unittest.mock import patch
from xml.etree import ElementTree

from .gate import judge
from .load import Loaded, busy_ticks, quiet_machine
from .plot import draw


class Gate(unittest.TestCase):
    def test_the_budget_is_five_percent(self) -> None:
        self.assertEqual(judge(lambda _: (2.0, 2.09), 3), (2.0, 2.09, True))
        self.assertEqual(judge(lambda _: (2.0, 2.11), 3), (2.0, 2.11, False))

    def test_a_longer_measurement_overrules_noise(self) -> None:
        self.assertEqual(judge(lambda rounds: (2.0, 2.5 if rounds == 3 else 2.0), 3), (2.0, 2.0, True))


class Load(unittest.TestCase):
    def test_stolen_time_counts_and_other_processors_do_not(self) -> None:
        stat = "cpu 9 9 9 9 9 9 9 9\ncpu0 1 2 4 1000 2000 8 16 32 1 0\ncpu1 64 0 0 0 0 0 0 0 0 0\nintr 5"
        self.assertEqual(busy_ticks(stat, {0}), 63)

    def test_load_before_or_during_a_measurement_is_refused(self) -> None:
        def measure(*foreign_seconds: float) -> None:
            with patch("runner.load._foreign_seconds", side_effect=foreign_seconds), patch("time.sleep"):
                with quiet_machine():
                    pass

        measure(0, 0, 0, 0)
        self.assertRaises(Loaded, measure, 0, 1000, 1000, 1000)
        self.assertRaises(Loaded, measure, 0, 0, 0, 1000)


class Plot(unittest.TestCase):
    def test_the_scale_is_logarithmic_and_names_stay_text(self) -> None:
        picture = ElementTree.fromstring(draw({"a<b": {"one": 1, "two & more": 2, "four": 4}}))
        one, two, four = (float(dot.attrib["cx"]) for dot in picture.findall("{*}circle"))
        self.assertAlmostEqual(four - two, two - one, delta=0.2)
        self.assertIn("a<b: 2.00x", picture.itertext())
        self.assertIn("two & more: 2.00x", picture.itertext())
