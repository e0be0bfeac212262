#!/usr/bin/env python3
"""Reads the tool's pictures back, and holds them to its keys and to the manual's copies.

Usage: pictures.py TOOL ANY_TEXT [unittest's arguments]
"""

import itertools
import math
import random
import re
import resource
import subprocess
import sys
import tempfile
import unittest
from collections.abc import Callable
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

ROOT = Path(__file__).resolve().parents[3]
TOOL, ANY_TEXT = sys.argv[1:3]
MOST = 2**63 - 1
FOLD = "grid --device webgpu --extent 20000000 --group 256 --oversize fold"


def numbers(text: str) -> list[int]:
    return [int(digits) for digits in re.findall(r"\d+", text)]


def box_of(rect: Element) -> list[float]:
    return [float(rect.attrib[name]) for name in ("x", "y", "width", "height")]


def styled(elements: list[Element], style: str) -> list[Element]:
    return [e for e in elements if e.get("class", "").split()[:1] == [style]]


def labels(elements: list[Element], pattern: str = ".*") -> list[str]:
    return [e.text for e in elements if e.text and re.fullmatch(pattern, e.text)]


class Drawing:
    """The keys of one call, and the elements of its picture under each heading."""

    def __init__(self, output: str, file: Path) -> None:
        self.keys = dict(line.split("=", 1) for line in output.splitlines())
        self.bytes = file.stat().st_size
        self.page = ElementTree.parse(file).getroot()
        self.sections: dict[str, list[Element]] = {}
        section: list[Element] = []
        for element in self.page:
            if element.get("class") == "start heading":
                section = self.sections[re.split(" of |:", element.text or "")[0]] = []
            section.append(element)


class Pictures(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        self.file = self.folder / "picture.svg"

    def call(
        self, words: str, file: Path | None, prepare: Callable[[], None] | None = None
    ) -> subprocess.CompletedProcess[str]:
        command = [TOOL, *words.split(), *(["--svg", str(file)] if file else [])]
        return subprocess.run(command, capture_output=True, text=True, preexec_fn=prepare)

    def draw(self, words: str) -> Drawing:
        """Also checks what holds of every picture: it is small, and all of it is on its page."""
        done = self.call(words, self.file)
        self.assertEqual((done.returncode, done.stderr), (0, ""), done.stdout)
        drawing = Drawing(done.stdout, self.file)
        _, _, width, height = numbers(drawing.page.attrib["viewBox"])
        self.assertLess(drawing.bytes, 100_000)
        self.assertLess(max(width, height), 3000)
        for rect in drawing.page.findall("{*}rect"):
            x, y, across, down = box_of(rect)
            self.assertTrue(0 <= x < x + across <= width and 0 <= y < y + down <= height)
        return drawing

    def test_the_manual_has_todays_pictures(self) -> None:
        manual = (ROOT / "docs/contributing.md").read_text().replace("\\\n", "")
        calls = re.findall(r"^dispatchplan (.*) --svg docs/(\S+)$", manual, re.M)
        self.assertCountEqual(
            [name for _, name in calls], (f"img/{x.name}" for x in ROOT.glob("docs/img/*"))
        )
        self.assertTrue(calls)
        for words, name in calls:
            self.draw(words)
            expected = (ROOT / "docs" / name).read_text()
            self.assertEqual(
                self.file.read_text(), expected, "run its command in docs/contributing.md"
            )

    def test_the_keys_stay_the_same(self) -> None:
        for words in (FOLD, "arena --device webgpu --buffer a:4:0:1"):
            self.assertEqual(self.call(words, self.file).stdout, self.call(words, None).stdout)

    def test_tiles_add_up_to_the_extent(self) -> None:
        for extent, tile in (("1000", "256"), ("100,40", "16,16"), ("9,7,5", "4,4,2")):
            tiles = self.draw(f"grid --device cuda --extent {extent} --group {tile}").sections
            items = [numbers(text) for text in labels(tiles["Tiles"], r"\d[\d x]*(items)?")]
            self.assertEqual(sum(map(math.prod, items)), math.prod(numbers(extent)))
            short = [counts for counts in items if counts != numbers(tile)]
            self.assertEqual(len(styled(tiles["Tiles"], "pad")), len(short))
            self.assertEqual(list(tiles), ["Tiles"])
            self.assertEqual(
                numbers(labels(tiles["Tiles"], ".*a tail of.*")[0].split("tail")[1]), items[-1]
            )

    def test_a_tail_is_to_scale(self) -> None:
        tiles = self.draw("grid --device cuda --extent 20,28 --group 16,16").sections["Tiles"]
        pad, work = box_of(styled(tiles, "pad")[-1]), box_of(styled(tiles, "part")[-1])
        self.assertAlmostEqual(work[2] / pad[2], 4 / 16, delta=0.02)
        self.assertAlmostEqual(work[3] / pad[3], 12 / 16, delta=0.02)

    def test_a_fold_shows_its_last_tile_and_idle_groups(self) -> None:
        drawing = self.draw("grid --device webgpu --extent 200001 --group 1 --oversize fold")
        groups = drawing.sections["Groups"]
        self.assertEqual(drawing.keys["groups"], "50001,4,1")
        self.assertEqual(len(styled(groups, "idle")), int(drawing.keys["idle_groups"]))
        self.assertLessEqual({"tile 0", "tile 50001", "tile 200000"}, set(labels(groups)))

    def test_a_loop_shows_where_the_groups_start_again(self) -> None:
        drawing = self.draw("grid --device webgpu --extent 70000 --group 1 --oversize loop")
        groups = [numbers(text)[0] for text in labels(drawing.sections["Tiles"], r"group \d+")]
        self.assertEqual(groups, [0, 1, 65534, 0, 4463, 4464])
        trips = labels(drawing.sections["Groups"], r"x=\d+|\d tiles?")
        self.assertEqual(
            dict(zip(trips[2:4], trips[8:10], strict=True)),
            {"x=4464": "2 tiles", "x=4465": "1 tile"},
        )

    def test_a_cluster_shows_its_idle_groups(self) -> None:
        drawing = self.draw("grid --device h100 --extent 5,3 --group 1 --cluster 2,2")
        self.assertEqual(len(styled(drawing.sections["Groups"], "idle")), 6 * 4 - 5 * 3)

    def test_each_launch_lies_at_its_base(self) -> None:
        job = "grid --device webgpu --group 1 --oversize split --extent"
        # The two planners differ in their order.
        for words in (f"{job} 140000,2,2", f"{job} 3,2,2 --max-tiles 1"):
            section = self.draw(words).sections["Launches"]
            drawn = [numbers(text)[0] for text in labels(section, r"launch \d+")]
            self.assertCountEqual(drawn, range(12))
            plans = [self.draw(f"{words} --launch {i}") for i in drawn]
            bases = [numbers(plan.keys["base"])[::-1] for plan in plans]
            self.assertEqual(bases, sorted(bases))
            for i, plan in zip(drawn, plans, strict=True):
                cells = plan.sections["Launches"]
                at = cells.index(styled(cells, "c0")[0])
                name, size = labels(cells[at + 1 : at + 3])
                extent = [*numbers(size), 1, 1][:3]  # A label leaves out the 1s at its end.
                self.assertEqual([*numbers(name), *extent], [i, *numbers(plan.keys["extent"])])

    def test_a_bound_range_is_to_scale(self) -> None:
        section = self.draw(
            "grid --device cuda --extent 400 --group 1 --pieces --max-tiles 100 --launch 2 "
            "--tensor a:fp32:400,64:x,whole --tensor none:fp32:0"
        ).sections["Bound ranges"]
        (whole,), (part,) = (map(box_of, styled(section, name)) for name in ("free", "range"))
        self.assertEqual((part[0] - whole[0], part[2]), (whole[2] / 2, whole[2] / 4))

    def test_an_empty_job_says_so(self) -> None:
        drawing = self.draw("grid --device cuda --extent 0 --group 1")
        self.assertIn("nothing is launched", labels(list(drawing.page))[0])
        self.assertEqual(self.draw("arena --device cuda --buffer a:0:0:0").sections, {})

    def test_huge_grids_are_small(self) -> None:
        long = MOST // 30  # The tiles pad x to 27.
        extents = (f"{long}", f"1,{long}", f"1001,1001,{2**40}", f"{2**40},70001,9")
        for extent, oversize in itertools.product(extents, ("loop", "fold", "split")):
            words = f"grid --device webgpu --extent {extent} --group 27 --oversize {oversize}"
            words += " --pieces --wide-offsets"
            count = int(self.draw(words).keys["launches"])
            middle = self.draw(f"{words} --launch {count * 5 // 11}")
            self.assertIn(f"launch {count * 5 // 11}", labels(middle.sections["Launches"]))

    def test_buffers_lie_at_their_offsets_and_times(self) -> None:
        buffers = {"a": (100, 2, 4), "b": (100, 3, 9), "c": (90, 4, 4), "d": (30, 5, 11)}
        flags = [f"--buffer {n}:{mib}MiB:{a}:{b}" for n, (mib, a, b) in buffers.items()]
        drawing = self.draw("arena --device webgpu " + " ".join(flags))
        self.assertEqual(list(drawing.sections), ["Arena 0", "Arena 1"])
        for name, (mib, first, last) in buffers.items():
            arena, offset = numbers(drawing.keys[f"buffer_{name}"])
            total = numbers(drawing.keys["arena_bytes"])[arena]
            section = drawing.sections[f"Arena {arena}"]
            x, y, width, height = box_of(styled(section, "free")[0])
            (rect,) = (r for r in styled(section, "buffer") if labels(list(r), name + ":.*"))
            top = y + height * (1 - (offset + (mib << 20)) / total)
            across = width / 10
            expected = [x + (first - 2) * across, top, (last + 1 - first) * across]
            for got, wanted in zip(
                box_of(rect), [*expected, height * (mib << 20) / total], strict=True
            ):
                self.assertAlmostEqual(got, wanted, delta=0.1)
            self.assertTrue(labels(section, name + "(, .*)?"))

    def test_huge_arenas_are_small_and_account_for_every_buffer(self) -> None:
        seeded = random.Random(1)
        flags = ""
        for i in range(600):
            first = seeded.randrange(300)
            flags += f" --buffer {i:n>64}:{seeded.randrange(1, 2**24)}:{first}:{first + i % 40}"
        drawing = self.draw("arena --device webgpu" + flags)
        page = list(drawing.page)
        merged = re.findall(r"grey cells hold (\d+)", " ".join(labels(page)))
        self.assertEqual(len(styled(page, "buffer")) + sum(map(int, merged)), 600)
        self.assertEqual(len(styled(page, "merged")), len(merged))

        drawing = self.draw("arena --device webgpu --read-only-inputs" + flags)
        left_out = numbers(labels(drawing.sections.pop("Not drawn"))[0])[0]
        self.assertEqual(len(drawing.sections) + left_out, int(drawing.keys["arenas"]))

        far = f"--buffer big:64GiB:0:{MOST} --buffer tiny:1:{MOST}:{MOST}"
        self.assertIn(
            "Too small to label: tiny.", labels(list(self.draw(f"arena --device cuda {far}").page))
        )

    def test_any_text_stays_text(self) -> None:
        markup = "</text><script>a&amp;b</script>]]><!--'\""
        output = subprocess.check_output([ANY_TEXT, markup.encode() + b"\x01\n\xff\xc3"])
        texts = labels(list(ElementTree.fromstring(output).iter()))
        self.assertEqual(texts, [markup + "????"] * 3)

    def test_a_name_may_be_a_path(self) -> None:
        page = self.draw("arena --device webgpu --buffer /layers.0/q:4:0:1").page
        self.assertTrue(labels(list(page), "/layers.0/q(, .*)?"))

    def test_a_call_that_fails_leaves_the_file_alone(self) -> None:
        self.file.write_text("before")
        for words, status, cause in (
            ("grid --device webgpu --extent 20000000 --group 256", 1, "group count"),
            ("arena --device webgpu --buffer big:1GiB:0:0", 1, "tensor=big"),
            (FOLD + " --loop-axes x", 2, "--loop-axes has no effect"),
            (FOLD + " --launch 1", 2, "--launch"),
            ("arena --device webgpu --buffer <b>:4:0:0", 2, "'<b>' is not a name"),
        ):
            done = self.call(words, self.file)
            self.assertEqual((done.returncode, self.file.read_text()), (status, "before"))
            self.assertIn(cause, done.stdout + done.stderr)

    def test_a_failed_write_leaves_no_file(self) -> None:
        def limit_files() -> None:
            resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

        for file, prepare, cause in (
            (self.folder / "missing/picture.svg", None, "No such file or directory"),
            (self.folder, None, "Is a directory"),
            (self.file, limit_files, "File too large"),
        ):
            done = self.call(FOLD, file, prepare)
            message = f"dispatchplan: --svg: cannot write '{file}': {cause}\n"
            self.assertEqual((done.returncode, done.stdout, done.stderr), (3, "", message))
            self.assertEqual(list(self.folder.iterdir()), [])


if __name__ == "__main__":
    unittest.main(argv=[sys.argv[0], *sys.argv[3:]])
