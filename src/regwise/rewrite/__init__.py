"""Changes to a kernel's PTX. Each is only a proposal until ptxas has assembled it."""
