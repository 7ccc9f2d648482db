import subprocess
import sys

from tests.support.conversions import write

# As the oauth2client that comes with Beam's `gcp` extra does. Beam then goes on as if that extra weren't there.
APITOOLS = "import httplib2\nprint(httplib2.DEFAULT_MAX_REDIRECTS)\nraise ImportError"
START = """
import sys
from beam_jobs import quiet

sys.path.insert(0, sys.argv[1])
quiet.leave_out_connectors()
quiet.import_beam_quietly()
"""


def test_a_library_that_beam_loads_gets_the_real_httplib2(tmp_path):
    write(tmp_path / "apitools.py", APITOOLS)
    assert set(subprocess.check_output([sys.executable, "-c", START, tmp_path]).split()) == {b"5"}
