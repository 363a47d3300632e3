import json

import pytest
from click.testing import CliRunner

from releve.cli.main import main
from tests.support.manifests import job


@pytest.mark.parametrize(("change", "refused"), [({"image": "task:2"}, True), ({"backoffLimit": 1}, False)])
def test_a_change_to_the_template_of_a_job_is_an_error(tmp_path, change, refused):
    old, new = tmp_path / "old.json", tmp_path / "new.json"
    old.write_text(json.dumps(job()))
    new.write_text(json.dumps(job(**change)))
    result = CliRunner().invoke(main, ["check", "--from", str(old), str(new)])
    assert (result.exit_code, "[immutable-field-changed]" in result.output) == (int(refused), refused)
