cmake_minimum_required(VERSION 3.24)
project(mixing LANGUAGES CUDA)
add_library(mixing OBJECT main.cu)
target_include_directories(mixing PRIVATE include)
