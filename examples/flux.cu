// The compressible Euler equations on a periodic cube, by finite volumes: fifth-order WENO
// reconstruction at each face and a Rusanov flux. One thread advances one cell by one time step.
//
//   regwise explain examples/flux.cu --block 256
//   nvcc -arch=sm_90 examples/flux.cu -o flux && regwise tune -- ./flux

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <utility>
#include <vector>

constexpr int SIDE = 128;  // a power of two, so that a mask wraps an index
constexpr int CELLS = SIDE * SIDE * SIDE;
constexpr int FIELDS = 5;  // density, three components of momentum, energy
constexpr int BLOCK = 256;
constexpr int STEPS = 40;
constexpr double GAMMA = 1.4;

struct State {
    double q[FIELDS];
};

__device__ double square(double x) { return x * x; }

// The value at the face between c and d, blended from three stencils by how smooth each is.
__device__ double weno(double a, double b, double c, double d, double e) {
    double rough0 = 13. / 12 * square(a - 2 * b + c) + 0.25 * square(a - 4 * b + 3 * c);
    double rough1 = 13. / 12 * square(b - 2 * c + d) + 0.25 * square(b - d);
    double rough2 = 13. / 12 * square(c - 2 * d + e) + 0.25 * square(3 * c - 4 * d + e);
    double w0 = 0.1 / square(1e-6 + rough0);
    double w1 = 0.6 / square(1e-6 + rough1);
    double w2 = 0.3 / square(1e-6 + rough2);
    double v0 = 2 * a - 7 * b + 11 * c, v1 = -b + 5 * c + 2 * d, v2 = 2 * c + 5 * d - e;
    return (w0 * v0 + w1 * v1 + w2 * v2) / (6 * (w0 + w1 + w2));
}

// The flux of a state along an axis, and the speed of its fastest wave.
__device__ State euler_flux(const State &s, int axis, double &speed) {
    double density = s.q[0], velocity = s.q[1 + axis] / density;
    double kinetic = 0.5 * (square(s.q[1]) + square(s.q[2]) + square(s.q[3])) / density;
    double pressure = (GAMMA - 1) * (s.q[4] - kinetic);
    State flux;
    for (int f = 0; f < FIELDS; ++f) flux.q[f] = s.q[f] * velocity;
    flux.q[1 + axis] += pressure;
    flux.q[4] += pressure * velocity;
    speed = fabs(velocity) + sqrt(GAMMA * pressure / density);
    return flux;
}

// The flux through the face in the middle of six cells in a row.
__device__ __forceinline__ State face_flux(const State *row, int axis) {
    State left, right, flux;
#pragma unroll
    for (int f = 0; f < FIELDS; ++f) {
        left.q[f] = weno(row[0].q[f], row[1].q[f], row[2].q[f], row[3].q[f], row[4].q[f]);
        right.q[f] = weno(row[5].q[f], row[4].q[f], row[3].q[f], row[2].q[f], row[1].q[f]);
    }
    double left_speed, right_speed;
    State from_left = euler_flux(left, axis, left_speed);
    State from_right = euler_flux(right, axis, right_speed);
    double speed = fmax(left_speed, right_speed);
    for (int f = 0; f < FIELDS; ++f)
        flux.q[f] = 0.5 * (from_left.q[f] + from_right.q[f] - speed * (right.q[f] - left.q[f]));
    return flux;
}

__global__ void flux(const double *now, double *next, double dt_over_dx) {
    int cell = blockIdx.x * blockDim.x + threadIdx.x;
    State change = {};
#pragma unroll
    for (int axis = 0, stride = 1; axis < 3; ++axis, stride *= SIDE) {
        int along = (SIDE - 1) * stride;
        State row[7];
#pragma unroll
        for (int i = 0; i < 7; ++i) {
            int neighbour = (cell & ~along) | ((cell + (i - 3) * stride) & along);
            for (int f = 0; f < FIELDS; ++f) row[i].q[f] = now[f * CELLS + neighbour];
        }
        State in = face_flux(row, axis), out = face_flux(row + 1, axis);
        for (int f = 0; f < FIELDS; ++f) change.q[f] += in.q[f] - out.q[f];
    }
    for (int f = 0; f < FIELDS; ++f)
        next[f * CELLS + cell] = now[f * CELLS + cell] + dt_over_dx * change.q[f];
}

void check(cudaError_t status) {
    if (status == cudaSuccess) return;
    std::fprintf(stderr, "flux: %s\n", cudaGetErrorString(status));
    std::exit(EXIT_FAILURE);
}

// The Taylor-Green vortex.
std::vector<double> initial_state() {
    std::vector<double> q(FIELDS * CELLS);
    const double dx = 2 * M_PI / SIDE;
    for (int cell = 0; cell < CELLS; ++cell) {
        double x = dx * (cell % SIDE), y = dx * (cell / SIDE % SIDE), z = dx * (cell / SIDE / SIDE);
        double u = std::sin(x) * std::cos(y) * std::cos(z);
        double v = -std::cos(x) * std::sin(y) * std::cos(z);
        double pressure = 10 + (std::cos(2 * x) + std::cos(2 * y)) * (std::cos(2 * z) + 2) / 16;
        double density = pressure / 10;
        q[cell] = density;
        q[CELLS + cell] = density * u;
        q[2 * CELLS + cell] = density * v;
        q[4 * CELLS + cell] = pressure / (GAMMA - 1) + 0.5 * density * (u * u + v * v);
    }
    return q;
}

int main() {
    std::vector<double> q = initial_state();
    const size_t bytes = q.size() * sizeof(double);
    double *now, *next;
    check(cudaMalloc(&now, bytes));
    check(cudaMalloc(&next, bytes));
    check(cudaMemcpy(now, q.data(), bytes, cudaMemcpyHostToDevice));
    for (int step = 0; step < STEPS; ++step) {
        flux<<<CELLS / BLOCK, BLOCK>>>(now, next, 0.01);
        check(cudaGetLastError());
        std::swap(now, next);
    }
    check(cudaMemcpy(q.data(), now, bytes, cudaMemcpyDeviceToHost));
    check(cudaFree(now));
    check(cudaFree(next));

    double checksum = 0;
    for (size_t i = 0; i < q.size(); ++i) checksum += q[i] * q[i] * (1 + i % 7);
    std::printf("%d cells, %d steps, checksum %.17g\n", CELLS, STEPS, checksum);
    return std::isfinite(checksum) ? EXIT_SUCCESS : EXIT_FAILURE;
}
