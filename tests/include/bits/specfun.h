// With --quick this empty file hides libstdc++'s. Every CUDA file includes that one through
// <cmath>, and its special functions, which no kernel can call, take a quarter of nvcc's time.
