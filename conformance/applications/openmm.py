"""OpenMM: molecular dynamics of a box of water at constant energy, with particle mesh Ewald."""

from dataclasses import dataclass

import openmm
from openmm import app, unit

from .driver import drive, print_device, print_near, require

EARLY_STEPS = 10
STEPS_BETWEEN_READINGS = 1000


@dataclass(frozen=True)
class Size:
    nanometres: float
    steps: int


def energies(context: openmm.Context) -> tuple[float, float]:
    """Potential and kinetic, in kJ/mol."""
    state = context.getState(energy=True, positions=True)
    potential, kinetic = state.getPotentialEnergy(), state.getKineticEnergy()
    return potential / unit.kilojoule_per_mole, kinetic / unit.kilojoule_per_mole


def run(size: Size) -> None:
    field = app.ForceField("tip3p.xml")
    box = app.Modeller(app.Topology(), [])
    box.addSolvent(field, boxSize=openmm.Vec3(1, 1, 1) * size.nanometres)
    system = field.createSystem(box.topology, nonbondedMethod=app.PME, nonbondedCutoff=0.9)
    integrator = openmm.VerletIntegrator(1 * unit.femtosecond)
    # A platform that is named is never replaced by another.
    platform = openmm.Platform.getPlatformByName("OpenCL")
    context = openmm.Context(system, integrator, platform, {"UseCpuPme": "false"})
    print_device(platform.getPropertyValue(context, "DeviceName"))
    context.setPositions(box.positions)
    context.applyConstraints(1e-5)
    context.setVelocitiesToTemperature(300, 1)

    # Sums are rounded in varying order, and the motion is chaotic. So early states agree closely, and of
    # late ones only what is conserved or averaged.
    print_near("first-potential", energies(context)[0], 1e-5)
    integrator.step(EARLY_STEPS)
    early = energies(context)
    print_near("early-kinetic", early[1], 1e-4)
    for done in range(0, size.steps, STEPS_BETWEEN_READINGS):
        integrator.step(min(STEPS_BETWEEN_READINGS, size.steps - done))
        last = energies(context)
        require(abs(sum(last) - sum(early)) < early[1] / 10, f"the energy went from {early} to {last}")
    print_near("last-total", sum(last), 1e-3)
    print_near("last-kinetic", last[1], 0.05)


if __name__ == "__main__":
    # OpenMM fills a box with 3 nm cubes. Where it has to cut one, molecules clash.
    drive(run, cpu=Size(3, 20), gpu=Size(6, 40_000), length="steps")
