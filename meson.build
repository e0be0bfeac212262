# Makes the library a Meson subproject. The parent project selects C++17 or later.
project('dispatchplan', version: '2.0.0', license: 'MIT', meson_version: '>=0.54.0')

dispatchplan_dep = declare_dependency(include_directories: 'include')
meson.override_dependency('dispatchplan', dispatchplan_dep)
