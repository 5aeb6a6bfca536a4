// A virtual call in a loop takes the address of `trial`, and not that of the index beside it.
struct Sample { float distance, weight[8]; };
struct Shape { __device__ virtual bool probe(float limit, Sample& found) const = 0; };
struct Plane : Shape {
  float height;
  __device__ bool probe(float limit, Sample& found) const override {
    found.distance = height;
    return height < limit;
  }
};
struct Group : Shape {
  Shape** members;
  int count;
  __device__ bool probe(float limit, Sample& found) const override {
    Sample trial;
    bool any = false;
    for (int i = 0; i < count; i++) {
      if (members[i]->probe(limit, trial)) {
        any = true;
        found = trial;
      }
    }
    return any;
  }
};
__global__ void nearest(Shape** shapes, float* out) {
  if (!out) { shapes[0] = new Plane; shapes[1] = new Group; return; }
  Sample best;
  if (shapes[1]->probe(out[0], best)) out[1] = best.distance;
}
