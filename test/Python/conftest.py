def pytest_addoption(parser):
    parser.addoption("--all-models", action="store_true", help="also download 1.1 GB of models")
    parser.addoption(
        "--sdpa-cases", default="600", help="how many combinations of SDPA's options, or 'all'"
    )
