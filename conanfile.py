"""The Conan 2 recipe. `conan create .` puts the headers into the local cache."""

import re
from pathlib import Path
from typing import Any

from conan import ConanFile
from conan.tools.build import check_min_cppstd
from conan.tools.files import copy, save


class Dispatchplan(ConanFile):  # type: ignore[misc]  # Conan has no type annotations.
    name = "dispatchplan"
    description = "Plans GPU and NPU kernel launches"
    license = "MIT"
    package_type = "header-library"
    settings: Any = "compiler"  # Conan replaces the name with an object that holds the values.
    exports_sources = "include/*", "LICENSE"
    no_copy_source = True

    def set_version(self) -> None:
        config = Path(self.recipe_folder, "include/dispatchplan/core/config.hpp").read_text()
        self.version = ".".join(re.findall(r"#define DISPATCHPLAN_VERSION_\w+ (\d+)", config))

    def validate(self) -> None:
        if self.settings.get_safe("compiler.cppstd"):
            check_min_cppstd(self, 17)

    def package_id(self) -> None:
        self.info.clear()

    def package(self) -> None:
        copy(self, "include/*", self.source_folder, self.package_folder)
        copy(self, "LICENSE", self.source_folder, Path(self.package_folder, "licenses"))
        # Conan generates the CMake target itself, so this adds the need for C++17 to that target.
        standard = "target_compile_features(dispatchplan::dispatchplan INTERFACE cxx_std_17)\n"
        save(self, Path(self.package_folder, "standard.cmake"), standard)

    def package_info(self) -> None:
        self.cpp_info.bindirs = []
        self.cpp_info.libdirs = []
        self.cpp_info.set_property("cmake_build_modules", ["standard.cmake"])
