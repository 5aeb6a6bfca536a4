#include <cutlass/gemm/device/gemm.h>

using Layout = cutlass::layout::ColumnMajor;
using Gemm = cutlass::gemm::device::Gemm<double, Layout, double, Layout, double, Layout>;

cutlass::Status multiply(const Gemm::Arguments& arguments) { return Gemm()(arguments); }
