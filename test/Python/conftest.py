def pytest_addoption(parser):
    parser.addoption("--all-models", action="store_true", help="also download 1.1 GB of models")
