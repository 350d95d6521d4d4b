#!/usr/bin/env bash
# Usage: emr-bootstrap.sh s3://BUCKET/BUNDLE.tar.gz [PYTHON]
# An EMR bootstrap action. It installs an archive from `mr-elm bundle` on the node, so that steps
# need no --bundle. It uses no package index.
set -euo pipefail
bundle=${1:?give the s3:// address of an archive from mr-elm bundle}
python=${2:-python3.11}

site=$("$python" -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
as_owner() { if [[ -w $site ]]; then "$@"; else sudo "$@"; fi; }

as_owner mkdir -p "$site/mr-elm-bundle"
aws s3 cp "$bundle" - | as_owner tar -xzC "$site/mr-elm-bundle"
# First on the path, since the node may have older copies of the same libraries.
echo "import sys; sys.path.insert(0, '$site/mr-elm-bundle')" | as_owner tee "$site/mr-elm.pth"
"$python" -c 'import mr_elm.jobs.mr_train'
