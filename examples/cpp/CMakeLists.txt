# cmake -S . -B build -DCMAKE_PREFIX_PATH="$(qm-config --prefix)" && cmake --build build
cmake_minimum_required(VERSION 3.16)
project(closest CXX)

find_package(qm 0.1 REQUIRED)
add_executable(closest closest.cpp)
target_compile_features(closest PRIVATE cxx_std_17)
target_link_libraries(closest PRIVATE qm::qm)
