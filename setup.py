import re
from pathlib import Path

from setuptools import find_packages, setup

here = Path(__file__).parent
source = (here / "zmxsession" / "__init__.py").read_text(encoding="utf-8")

setup(
    name="zmxsession",
    version=re.search(r'__version__ = "(.+)"', source)[1],
    description="Drive programs in persistent zmx terminal sessions",
    long_description=(here / "README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    packages=find_packages(include=["zmxsession*"]),
    package_data={"zmxsession": ["py.typed", "_dialogue/scripts/*"]},
    python_requires=">=3.11",
    install_requires=[
        "attrs>=23.1",
        "click>=8.1",
        "execnet>=2.1,<3",
        "pexpect>=4.9",
        "psutil>=5.9",
        "pyghostty==0.1.3",  # exact, since we call the C library that it ships
        "wcwidth>=0.2",
    ],
    extras_require={
        "builtin": [],  # the built-in daemon needs nothing more
        "images": ["pillow>=10.1"],
        "test": [
            "hypothesis",
            "pillow>=10.1",
            "prompt_toolkit",
            "pytest>=8",
            "pytest-timeout",
            "pytest-xdist",
            "textual",
        ],
    },
    entry_points={
        "console_scripts": ["zmxsession = zmxsession.__main__:start"],
        "pytest11": ["zmxsession = zmxsession.pytest_plugin"],
    },
    classifiers=[
        "Framework :: Pytest",
        "Operating System :: MacOS",
        "Operating System :: POSIX :: Linux",
        "Programming Language :: Python :: 3",
        "Topic :: Terminals",
        "Typing :: Typed",
    ],
)
