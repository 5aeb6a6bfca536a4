// The included files are pyJac's output.
#include "chem_utils.cu"
#include "dydt.cu"
#include "rates/rxn_rates_0.cu"
#include "rates/rxn_rates_1.cu"
#include "rxn_rates.cu"
#include "rxn_rates_pres_mod.cu"
#include "spec_rates.cu"

__global__ void chemistry(double pressure, const double* state, double* change,
                          const mechanism_memory* scratch) {
    dydt(0, pressure, state, change, scratch);
}
