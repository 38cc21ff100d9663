import os

import lit.formats

config.name = "attn"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir", ".test"]
config.excludes = ["Inputs"]
config.test_source_root = os.path.join(config.source_dir, "test")

config.environment["PATH"] = os.pathsep.join(
    [config.tools_dir, config.llvm_tools_dir, config.environment["PATH"]]
)
for folder in ["docs", "examples", "stdlib"]:
    config.substitutions.append(("%" + folder, os.path.join(config.source_dir, folder)))
config.substitutions.append(("%python", config.python))
