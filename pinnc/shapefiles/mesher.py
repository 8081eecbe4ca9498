"""A program that meshes the faces of a STEP file with Netgen. It saves arrays, and imports nothing from pinnc."""

import sys

import numpy as np


def main(source: str, target: str) -> None:
    from netgen import meshing, occ

    shape = occ.OCCGeometry(source).shape
    geometry = occ.OCCGeometry(occ.Glue(list(shape.solids)) if len(shape.solids) > 1 else shape)
    mesh = geometry.GenerateMesh(
        curvaturesafety=2, segmentsperedge=0.3, grading=0.9, perfstepsend=meshing.MeshingStep.MESHSURFACE
    )
    elements = mesh.Elements2D().NumPy()
    mesh.Curve(10)
    places = np.array([(6 - i - j, i) for i in range(7) for j in range(7 - i)]) / 6
    mesh.CalcElementMapping(places, at := np.zeros((len(elements), len(places), 3)))
    np.savez(
        target,
        points=mesh.Coordinates(),
        facets=elements["nodes"].astype(int) - 1,
        faces=elements["index"] - 1,
        curves=at,
        sides=np.array([(one.domin - 1, one.domout - 1) for one in mesh.FaceDescriptors()]),
        face_names=np.array([one.name or "" for one in geometry.faces]),
        solid_names=np.array([one.name or "" for one in geometry.solids]),
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
