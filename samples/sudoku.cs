// Solves a Sudoku by always trying the square with the fewest candidates.
// Give a puzzle as 81 characters, with dots for the empty squares, or let it solve its own.
using System;
using System.Collections.Generic;
using System.Linq;
using System.Numerics;

string puzzle = args.FirstOrDefault()
    ?? "..4.7.9...7.9..1.........8.38...7...1....43.........9.7.9..8..2..6.4975..4..2..6.";
try
{
    var board = new Board(puzzle);
    string[] before = [.. board.Lines()];
    if (!board.Solve())
        throw new ArgumentException("this puzzle has no solution");
    foreach (var (left, right) in before.Zip(board.Lines()))
        Console.WriteLine($"{left}     {right}");
    Console.WriteLine($"Solved after trying {board.Tries} digits.");
    return 0;
}
catch (ArgumentException problem)
{
    Console.Error.WriteLine(problem.Message);
    return 1;
}

readonly record struct Square(int Row, int Column)
{
    public int Box => Row / 3 * 3 + Column / 3;
}

sealed class Board
{
    static readonly Square[] Squares = [.. Enumerable.Range(0, 81).Select(i => new Square(i / 9, i % 9))];

    readonly int[,] digits = new int[9, 9];
    // Bit N is set where digit N is taken.
    readonly int[] rows = new int[9], columns = new int[9], boxes = new int[9];

    public int Tries { get; private set; }

    public Board(string text)
    {
        if (text.Length != 81 || !text.All(c => c is '.' or (>= '1' and <= '9')))
            throw new ArgumentException("a puzzle is 81 digits and dots");
        foreach (var (square, given) in Squares.Zip(text).Where(pair => pair.Second != '.'))
        {
            if ((Candidates(square) & 1 << given - '0') == 0)
                throw new ArgumentException($"the {given} in row {square.Row + 1} repeats another");
            Toggle(square, given - '0');
        }
    }

    int Candidates(Square at) => 0b11_1111_1110 & ~(rows[at.Row] | columns[at.Column] | boxes[at.Box]);

    void Toggle(Square at, int digit)
    {
        digits[at.Row, at.Column] ^= digit;
        rows[at.Row] ^= 1 << digit;
        columns[at.Column] ^= 1 << digit;
        boxes[at.Box] ^= 1 << digit;
    }

    public bool Solve()
    {
        var empty = Squares.Where(at => digits[at.Row, at.Column] == 0);
        if (!empty.Any())
            return true;
        var square = empty.MinBy(at => BitOperations.PopCount((uint)Candidates(at)));
        for (int left = Candidates(square); left != 0; left &= left - 1)
        {
            int digit = BitOperations.TrailingZeroCount(left);
            Tries++;
            Toggle(square, digit);
            if (Solve())
                return true;
            Toggle(square, digit);
        }
        return false;
    }

    public IEnumerable<string> Lines()
    {
        foreach (Square[] row in Squares.Chunk(9))
        {
            if (row[0].Row is 3 or 6)
                yield return "------+-------+------";
            var marks = row.Select(at => ".123456789"[digits[at.Row, at.Column]]);
            yield return string.Join(" | ", marks.Chunk(3).Select(three => string.Join(' ', three)));
        }
    }
}
