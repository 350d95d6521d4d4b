"""Tell a cluster how to reach a job's files in the way that the driver does.

Keys are never passed on, since other users can read a job's settings.
"""

from collections.abc import Sequence

from mr_elm.fs.uris import split


def variables(uris: Sequence[str]) -> dict[str, str]:
    """For the tasks, which open some files themselves."""
    if not any(split(uri)[0].startswith("s3") for uri in uris):
        return {}
    from mr_elm.fs import s3

    return s3.variables()


def settings(uris: Sequence[str]) -> dict[str, str]:
    """For Hadoop."""
    found: dict[str, str] = {}
    if endpoint := variables(uris).get("AWS_ENDPOINT_URL_S3"):
        found |= {"fs.s3a.endpoint": endpoint, "fs.s3a.path.style.access": "true"}
    # Under Kerberos, Hadoop gets the tasks a token only for the name nodes that it knows of.
    places = {split(uri)[:2] for uri in uris}
    servers = [f"{scheme}://{host}/" for scheme, host in places if scheme in ("hdfs", "viewfs")]
    if servers:
        found["mapreduce.job.hdfs-servers"] = ",".join(sorted(servers))
    return found
