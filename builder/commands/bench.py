"""`matboard bench`"""

from argparse import Namespace

from runners.bench.config import Config
from runners.bench.run import run_benchmark


def run(arguments: Namespace) -> int:
    results = run_benchmark(Config.from_yaml(arguments.config, arguments.set or ()))
    print(results.table)
    return min((failure.exit_code for failure in results.failures), default=0)
