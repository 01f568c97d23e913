#nullable enable
namespace Tickshard
{
    /// <summary>Who logs in, and where to.</summary>
    public sealed class Login
    {
        private string? ticket;
        private string? resumeToken;
        private (uint Zone, ulong Player)? development;

        private Login()
        {
        }

        /// <summary>The scene to go into, or 0 for where the player last was.</summary>
        public uint Scene { get; set; }

        /// <summary>The line, counted from 1, or 0 for the fullest with room.</summary>
        public uint Line { get; set; }

        /// <summary>
        /// The player enters no scene, as in a game's menus. It is placed in scene 0 and sees nobody, but can look for a
        /// match and be in a team. Leave <see cref="Scene"/> and <see cref="Line"/> at 0.
        /// </summary>
        public bool NoScene { get; set; }

        /// <summary>What the ticket signs is laid over it.</summary>
        public Profile? Profile { get; set; }

        /// <summary>With a ticket from the studio's backend.</summary>
        public static Login Ticket(string ticket, Profile? profile = null) => new Login { ticket = ticket, Profile = profile };

        /// <summary>As anyone, which only a server in development mode takes.</summary>
        public static Login Development(uint zone, ulong player, Profile? profile = null) =>
            new Login { development = (zone, player), Profile = profile };

        /// <summary>With the <see cref="SceneConnection.ResumeToken"/> of another process, while the server still waits for that.</summary>
        public static Login Resume(string token) => new Login { resumeToken = token };

        internal static unsafe TksLogin* Write(Login? login, Scratch scratch) =>
            login == null ? null : scratch.One(new TksLogin
            {
                ticket = scratch.Text(login.ticket),
                resume_token = scratch.Text(login.resumeToken),
                development = Native.Bool(login.development != null),
                zone = login.development?.Zone ?? 0,
                player = login.development?.Player ?? 0,
                scene = login.Scene,
                line = login.Line,
                profile = Profile.Write(login.Profile, scratch),
                no_scene = Native.Bool(login.NoScene),
            });
    }
}
