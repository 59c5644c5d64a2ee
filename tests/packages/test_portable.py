"""What only the packages of `./dev package` must do. These need conda-forge, PyPI and some minutes."""

import platform
import re
import subprocess
import sys
from pathlib import Path

import pytest
from user import ROOT, User, jars_of

sys.path.insert(0, str(ROOT))
from packages import binaries

LINE = "kernel.cl:3:3: atomic_inc(&counts[age]);"
BUILD_EXAMPLE = "cc histogram.c -o histogram -lOpenCL"


def shell(script: str, folder: Path) -> str:
    result = subprocess.run(
        ["bash", "-c", script],
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    assert result.returncode == 0, result.stdout
    return result.stdout


def test_the_debian_package_works(user: User, folder: Path, packages: Path) -> None:
    user.copy(max(packages.glob("*.deb")), "bulkhead.deb")
    glibc = re.findall(r"libc6 \(>= ([\d.]+)\)", user.run("dpkg-deb --field bulkhead.deb Depends"))
    assert glibc and all(version <= binaries.OLDEST_GLIBC for version in glibc)
    user.run(f"dpkg-deb --extract ~/bulkhead.deb root && {BUILD_EXAMPLE}", folder)
    assert LINE in user.run("root/usr/bin/bulkhead run -- ./histogram", folder, status=1)


def test_the_tarball_works(user: User, folder: Path, packages: Path) -> None:
    user.copy(max(packages.glob("*.tar.gz")), "bulkhead.tar.gz")
    user.run(f"tar xf ~/bulkhead.tar.gz && {BUILD_EXAMPLE}", folder)
    dynamic = user.run("readelf -d bulkhead-*/bin/* bulkhead-*/lib/bulkhead/{bulkhead-*,*.so}", folder)
    assert "NEEDED" in dynamic and "PATH" not in dynamic
    assert LINE in user.run("bulkhead-*/bin/bulkhead run -- ./histogram", folder, status=1)


def test_the_tarball_works_on_the_oldest_glibc(folder: Path, packages: Path) -> None:
    """In a root that has that C library, conda-forge's PoCL and nothing of this system's."""
    toolchain = binaries.old_glibc_toolchain()
    pocl = binaries.conda_prefix("pocl", "pocl", "ocl-icd", "binutils")
    target = f"{platform.machine()}-conda-linux-gnu"
    libraries = toolchain / target / "sysroot/lib64"
    shell(f"tar xf {max(packages.glob('*.tar.gz'))} --strip-components=1", folder)
    link = f"-L{pocl}/lib -Wl,-rpath,{pocl}/lib -lOpenCL"
    shell(f"{toolchain}/bin/{target}-gcc -idirafter /usr/include histogram.c -o histogram {link}", folder)
    root = (
        f"bwrap --ro-bind {libraries} /lib64 --symlink lib64 /lib --ro-bind {pocl} {pocl} "
        "--bind . /work --chdir /work "
        f"--ro-bind /sys /sys --bind /proc /proc --dev /dev --tmpfs /tmp --clearenv --setenv HOME /work "
        f"--setenv PATH {pocl}/bin --setenv OCL_ICD_VENDORS {pocl}/etc/OpenCL/vendors"
    )
    assert f"version {binaries.OLDEST_GLIBC}" in shell(f"{root} /lib64/libc.so.6", folder)
    assert LINE in shell(f"! {root} bin/bulkhead run -- ./histogram", folder)
    assert "kernel-bug" in shell(
        f"{root} bin/bulkhead explain; true", folder
    )  # That root has no loader of its own.
    shell("sed -i 's/atomic_inc/if (age >= 0) &/' histogram.cl", folder)
    assert (
        shell(f"{root} bin/bulkhead run --check=all --devices 1 -- ./histogram", folder)
        == "2 people are 31\nbulkhead: checked 1 kernel in full\n"
    )


def test_auditwheel_accepts_the_wheel(packages: Path, tmp_path: Path) -> None:
    shell(f"{sys.executable} -m venv tools && tools/bin/pip install -q auditwheel", tmp_path)
    verdict = " ".join(shell(f"tools/bin/auditwheel show {max(packages.glob('*.whl'))}", tmp_path).split())
    [minor] = re.findall(r'is consistent with the following platform tag: "manylinux_2_(\d+)_', verdict)
    assert int(minor) <= 28


def test_pip_installs_from_a_git_url(folder: Path, tmp_path: Path) -> None:
    shell(
        f"{sys.executable} -m venv --system-site-packages venv && venv/bin/pip install -q git+file://{ROOT}",
        tmp_path,
    )
    # A binary in PyOpenCL's cache, left by another run, would hide the source.
    folders = f"XDG_STATE_HOME={tmp_path} XDG_CACHE_HOME={tmp_path}/cache"
    assert "on line 3" in shell(f"{folders} {tmp_path}/venv/bin/python histogram.py", folder)


def test_maven_has_the_jar(packages: Path, tmp_path: Path) -> None:
    artifact = f"-Dartifact=bulkhead:bulkhead:{binaries.version()}"
    shell(f"mvn -B -q dependency:copy {artifact} -DoutputDirectory=.", tmp_path)
    assert max(tmp_path.glob("*.jar")).read_bytes() == max(packages.glob("*.jar")).read_bytes()


@pytest.fixture(scope="module")
def hadoop(user: User, tmp_path_factory: pytest.TempPathFactory) -> Path:
    """Has the k-means example, and what the manual calls `hadoop`."""
    folder = user.copy(ROOT / "tests/packages/yarn", "yarn")
    user.copy(jars_of(folder / "pom.xml", tmp_path_factory.mktemp("hadoop")), "yarn/lib")
    user.copy(ROOT / "examples/hadoop/src/main/java", "yarn/kmeans")
    user.run(
        """mkdir -p target/dependency bin
        cp ~/jars/jocl-2.0.5.jar target/dependency && cp ~/jars/bulkhead.jar .
        javac -cp 'lib/*:target/dependency/*' *.java kmeans/*.java
        jar cf target/kmeans-1.jar -C kmeans . && jar cf target/full.jar FullMapper*.class
        settings='-conf cluster.xml -D kmeans.leak=true -D kmeans.iterations=1'
        echo 'exec java -cp "lib/*:$2" $3' $settings '"${@:4}"' > bin/hadoop
        chmod +x bin/hadoop""",
        folder,
    )
    return folder


def run_on_yarn(user: User, hadoop: Path, commands: str) -> tuple[str, list[str]]:
    """Returns their output, and each container's stderr."""
    (hadoop / "job.sh").write_text(commands.replace("/var/tmp", str(user.home / "tmp")))
    script = """rm -rf target/cluster* target/test*
        export JAVA_HOME=$(dirname $(dirname $(realpath /usr/bin/java)))
        export PATH=$PWD/bin:$PATH POCL_CACHE_DIR=$HOME/pocl USER=me
        jars=$(printf '%s:' $PWD/lib/*)
        java --add-opens java.base/java.lang=ALL-UNNAMED -cp "$jars$PWD" OneNodeYarn bash job.sh"""
    output = user.run(script, hadoop, status=None)
    return output, [path.read_text() for path in (hadoop / "target").rglob("container_*/stderr")]


@pytest.mark.parametrize("block", [0, 1], ids=["libjars", "installed"])
def test_the_manuals_commands_work_on_yarn(user: User, hadoop: Path, block: int) -> None:
    commands = re.findall(r"^```sh\n(.*?)^```", (ROOT / "docs/guides/hadoop.md").read_text(), re.M | re.S)[
        block
    ]
    output, logs = run_on_yarn(user, hadoop, commands)
    assert "stopped after 1 checked iterations" in output, "\n".join([output[-3000:], *logs])
    assert len(logs) >= 3, "the application master, the mapper and the reducer each have a JVM"
    assert sum("bulkhead: leak" in log for log in logs) == 1


def test_yarn_counts_a_mappers_memory_once(user: User, hadoop: Path) -> None:
    job = """hadoop jar target/full.jar FullMapper -libjars bulkhead.jar,target/dependency/jocl-2.0.5.jar \
        -D mapreduce.map.memory.mb=2048 -D mapreduce.map.java.opts="-Xmx1700m -javaagent:bulkhead.jar"\n"""
    output, logs = run_on_yarn(user, hadoop, job)
    charged = re.search(r"YARN charged (\d+) MiB", output)
    assert charged and 0.7 * 2048 < int(charged[1]) < 2048, "\n".join([output[-3000:], *logs])
    # The check is on: it ends the same mapper if that takes more than its container has.
    output, _ = run_on_yarn(
        user, hadoop, job.replace("2048", "2048 -D full.share=1.1").replace("1700", "2600")
    )
    assert "beyond the 'PHYSICAL' memory limit" in output
