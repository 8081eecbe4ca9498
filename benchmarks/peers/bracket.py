"""The eigenvalues of the shipped `bracket_modes` by finite elements, graded toward the corners. It needs ngsolve."""

import ngsolve as ng
import numpy as np
from netgen import occ
from scipy.sparse import csr_array
from scipy.sparse.linalg import eigsh

E, NU, RHO = 2.1e11, 0.3, 7850


def eigenvalues(order):
    outline = occ.WorkPlane().LineTo(0.15, 0).LineTo(0.15, 0.04).LineTo(0.04, 0.04).LineTo(0.04, 0.12).LineTo(0, 0.12)
    face = outline.Close().Face()
    face.edges.Max(occ.Y).name, face.vertices.hpref = "clamp", 1
    mesh = ng.Mesh(occ.OCCGeometry(face - occ.Circle((0.12, 0.02), 0.01).Face(), dim=2).GenerateMesh(maxh=0.008))
    mesh.RefineHP(12, factor=0.4)
    mesh.Curve(order)
    space = ng.VectorH1(mesh, order=order, dirichlet="clamp")
    (u, v), free = space.TnT(), np.array(space.FreeDofs())
    strain, test = ng.Sym(ng.grad(u)), ng.Sym(ng.grad(v))
    energy = E / (1 + NU) * (ng.InnerProduct(strain, test) + NU / (1 - NU) * ng.Trace(strain) * ng.Trace(test))
    forms = [ng.BilinearForm(term * ng.dx(bonus_intorder=2)).Assemble() for term in (energy, RHO * u * v)]
    stiffness, mass = (csr_array(tuple(map(np.array, form.mat.CSR())))[free][:, free] for form in forms)
    return np.sort(eigsh(stiffness, 6, mass, sigma=0, return_eigenvectors=False))


for order in (6, 8):
    print(f"order {order}:", *(f"{value:.9e}" for value in eigenvalues(order)))
