// A game's update loop, on System.Numerics' vectors, quaternions and matrices.
using System;
using System.Numerics;

var particles = new Particle[4096];
for (int i = 0; i < particles.Length; i++)
    particles[i] = new Particle { Place = new(i % 16, i / 16 % 16 + 1, i / 256), Speed = new(i % 3 - 1, 0, i % 5 - 2), Turn = Quaternion.Identity };
var (floor, spin) = (new Plane(Vector3.UnitY, 0), Quaternion.CreateFromAxisAngle(Vector3.UnitY, 0.01f));
var camera = Matrix4x4.CreateLookAt(new(8, 30, -40), new(8, 0, 8), Vector3.UnitY) * Matrix4x4.CreatePerspectiveFieldOfView(1, 1, 1, 500);
long visible = 0, bounces = 0;
for (int frame = 0; frame < 4000; frame++)
{
    foreach (ref var particle in particles.AsSpan())
    {
        particle.Speed += (new Vector3(8, -200, 8) - particle.Place) * (1f / 1024);
        particle.Place += particle.Speed * (1f / 16);
        if (Plane.DotCoordinate(floor, particle.Place) < 0 && particle.Speed.Y < 0)
        {
            particle.Speed = Vector3.Reflect(particle.Speed, floor.Normal);
            bounces++;
        }
        particle.Turn = Quaternion.Normalize(particle.Turn * spin);
        var tip = Vector4.Transform(new Vector4(particle.Place + Vector3.Transform(Vector3.UnitX, particle.Turn), 1), camera);
        if (MathF.Abs(tip.X) < tip.W && MathF.Abs(tip.Y) < tip.W) visible++;
    }
}
// The last digits depend on whether the processor fuses multiplications.
Console.WriteLine($"{bounces / 1000} thousand bounces, {visible / 100_000} hundred thousand visible");

struct Particle
{
    public Vector3 Place, Speed;
    public Quaternion Turn;
}
