"""Regions outlive releases, so one that an earlier release wrote has to open whole."""

import struct

from support.regions import LEAN, MIB, UNIT, blank, only_region, space

# Every word of the header and the tables that is not zero, by its offset, in a region of 1 MiB in
# which Kith 0.1.1 was running a job of two ranks with a window.
VERSION_1 = {
    0: 0x14D564854494B,
    8: 0x100000,
    16: 0xBAC2424ED653F09F,
    24: 0x15298DAE3AD5C10B,
    4096: 0x100007647,
    4120: 0x1400000001,
    4128: 0xCB4078DA6B6C876B,
    4224: 0x100007648,
    4248: 0x1400000001,
    4256: 0xCB4078DA6B6C876B,
    4264: 1,
    6152: 0x80000001,
    6640: 2,
    6648: 1,
}
ITS_UNITS = (1, 62, 63)


def test_version_1_takes_a_job_and_keeps_the_one_that_it_has(kith, tenant, tmp_path):
    region = blank(tmp_path / "region", MIB)
    stored = {offset: struct.pack("<Q", word) for offset, word in VERSION_1.items()}
    stored |= {unit * UNIT: b"x" * UNIT for unit in ITS_UNITS}
    with region.open("r+b") as file:
        for offset, data in stored.items():
            file.seek(offset)
            file.write(data)
    assert space(kith, region) == (1, 60 * UNIT, 63 * UNIT)

    assert "direct" in kith.job(2, tenant, 100000, env=only_region(region, **LEAN)).ok().stdout
    after = region.read_bytes()
    assert all(after.startswith(data, offset) for offset, data in stored.items())
