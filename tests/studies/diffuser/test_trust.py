"""The localiser's note, behind a diffuser."""

from holoflow.pipeline.localiser.quality import notes as trust
from holoflow.rig import PUBLISHED_RIG
from holoflow.studies.diffuser.behind_diffuser import DiffusedRig
from holoflow.studies.diffuser.ground_glass import Diffuser
from holoflow.studies.diffuser.presets import DiffusedHolograms

GROUND = Diffuser.ground(1.6, 36, 1.5, 0.6328)


def test_the_localiser_speaks_up_where_a_diffuser_hides_particles_and_not_before():
    rig = DiffusedRig(PUBLISHED_RIG, DiffusedHolograms(pixels=512, beads=62, frames=1), 100_000, "cpu")
    clear, faint, thick = (rig.localise(GROUND.with_ballistic(share)) for share in (1, 0.998, 0.7))
    for row in [*clear.itertuples(), faint.iloc[1]]:
        assert row.jaccard > 0.93
        assert not row.note
    for row in [faint.iloc[0], *thick.itertuples()]:
        assert row.jaccard < 0.9
        assert "a window scatters" in row.note
    assert trust.SOME_MISSING in faint.iloc[0].note
