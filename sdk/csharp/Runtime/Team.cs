#nullable enable
using System.Collections.Generic;

namespace Tickshard
{
    /// <summary>Players who transfer together. It is a copy, which can be kept and does not change.</summary>
    public sealed class Team
    {
        internal Team(TeamView view)
        {
            Id = view.Id;
            Leader = view.Leader;
            Members = view.Members.ToArray();
            Code = view.CodeUtf8.IsEmpty ? null : view.Code;
        }

        /// <summary>The team's id.</summary>
        public ulong Id { get; }

        /// <summary>The member who can ask for a transfer of the whole team.</summary>
        public ulong Leader { get; }

        /// <summary>The leader and this player are among them, as are members who are not logged in.</summary>
        public IReadOnlyList<ulong> Members { get; }

        /// <summary>The code by which others join. It is null unless players have made the team.</summary>
        public string? Code { get; }
    }
}
