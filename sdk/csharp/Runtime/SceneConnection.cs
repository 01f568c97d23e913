#nullable enable
using System;
using System.Runtime.InteropServices;
using System.Threading;
using System.Threading.Tasks;

namespace Tickshard
{
    /// <summary>A player's stream. It resumes after a drop, and follows redirects, as long as it is polled.</summary>
    public sealed unsafe partial class SceneConnection : Connection
    {
        private readonly CopiedList<ScenePose> poses = new CopiedList<ScenePose>();

        private SceneConnection(IntPtr scene) : base(new NativeHandle(scene, it => Native.tks_scene_free(it)))
        {
        }

        /// <summary>
        /// Where to draw everyone in view, as of the end of the last poll. Each glides from move to move and walks its
        /// path, a little in the past. It has those whom <see cref="Appeared"/> and <see cref="Left"/> have told of.
        /// </summary>
        public ReadOnlySpan<ScenePose> Poses => poses.Span;

        /// <summary>The player's team as of the last <see cref="TeamChanged"/>, or null if the player is in none.</summary>
        public Team? Team { get; private set; }

        /// <summary>What <see cref="Login.Resume"/> takes. Keep it as secret as a ticket. Reading it makes a string.</summary>
        public string? ResumeToken
        {
            get
            {
                using Lease scene = Hold();
                byte* token = State.resume_token;
                return token == null ? null : Native.String(token);
            }
        }

        /// <summary>Known from a second after <see cref="Ready"/>.</summary>
        public TimeSpan? RoundTrip => State is { has_round_trip: not 0 } it ? Native.Time(it.round_trip_us) : (TimeSpan?)null;

        /// <summary>What the server's monotonic clock reads, as far as its pings tell.</summary>
        public TimeSpan? ServerTime => State is { has_server_time: not 0 } it ? Native.Time(it.server_time_us) : (TimeSpan?)null;

        private TksSceneState State
        {
            get
            {
                using Lease scene = Hold();
                TksSceneState* state;
                Native.Done(Native.tks_scene_state(scene.Pointer, &state));
                return *state;
            }
        }

        /// <summary>
        /// Connects to a host and port, and logs in. It blocks for the name's lookup and the TCP handshake.
        /// The answer is <see cref="Placed"/> or <see cref="Refused"/>.
        /// </summary>
        public static SceneConnection Connect(string server, Login login, ConnectionOptions? options = null)
        {
            Native.RequireVersion();
            using var scratch = new Scratch();
            IntPtr scene;
            Native.Done(Native.tks_scene_connect(
                scratch.Text(server), Login.Write(login, scratch), ConnectionOptions.Write(options, scratch), &scene));
            return new SceneConnection(scene);
        }

        /// <summary><see cref="Connect"/> on another thread. No event is raised before the first poll.</summary>
        public static Task<SceneConnection> ConnectAsync(
            string server, Login login, ConnectionOptions? options = null, CancellationToken cancellation = default) =>
            OpenAsync(() => Connect(server, login, options), cancellation);

        /// <summary>Where to draw one player or NPC now, if it is in view.</summary>
        public ScenePose? PoseOf(Who who)
        {
            using Lease scene = Hold();
            TksScenePose* pose;
            return Native.Done(Native.tks_scene_pose(scene.Pointer, who.Id, &pose)) ? new ScenePose(*pose) : (ScenePose?)null;
        }

        /// <summary>Sets from how far away a move is a teleport, which is drawn at once and not as a glide. It is 20 units until then.</summary>
        public void SetSnapDistance(float distance)
        {
            using Lease scene = Hold();
            Native.Done(Native.tks_scene_set_snap_distance(scene.Pointer, distance));
        }

        /// <summary>Has the library get the walls of this scene's map, and of each later one. <see cref="WallsChanged"/> brings them.</summary>
        public void WantWalls()
        {
            using Lease scene = Hold();
            Native.Done(Native.tks_scene_want_walls(scene.Pointer));
        }

        /// <summary>Where a move ends if it slides along the walls. The height of its start says which floor it is on.</summary>
        public Position Slide(Position start, Position end)
        {
            using Lease scene = Hold();
            TksPosition slid;
            Native.Done(Native.tks_scene_slide(scene.Pointer, &start.raw, &end.raw, &slid));
            return new Position(slid);
        }

        /// <summary>The share of a shot that lies before the first wall, if it meets one.</summary>
        public float? FirstWall(Position start, Position end)
        {
            using Lease scene = Hold();
            float share;
            return Native.Done(Native.tks_scene_first_wall(scene.Pointer, &start.raw, &end.raw, &share)) ? share : (float?)null;
        }

        /// <summary>Tries again after a refused login. The server allows 5 s from the refusal.</summary>
        public void LogIn(Login login)
        {
            using Lease scene = Hold();
            using var scratch = new Scratch();
            Native.Done(Native.tks_scene_log_in(scene.Pointer, Login.Write(login, scratch)));
        }

        /// <summary>Says that the scene is loaded. Everyone in view then appears, and reports count.</summary>
        public void Ready()
        {
            using Lease scene = Hold();
            Native.Done(Native.tks_scene_ready(scene.Pointer));
        }

        /// <summary>
        /// Reports where the player is, once a frame or at least once a second while it moves. It may add up to 32 points
        /// that it still has to walk, and its speed along them in units a second.
        /// </summary>
        public bool ReportMove(Position position, float facing, ReadOnlySpan<Position> path = default, float speed = 0)
        {
            fixed (Position* points = &MemoryMarshal.GetReference(path))
            {
                return Report(new TksSceneMotion
                {
                    position = position.raw,
                    facing = facing,
                    speed = speed,
                    path = (TksPosition*)points,
                    path_count = (nuint)path.Length,
                });
            }
        }

        /// <summary>Reports that the player has come to rest.</summary>
        public bool ReportStop(Position position, float facing) =>
            Report(new TksSceneMotion { position = position.raw, facing = facing, stopped = 1 });

        /// <summary>Replaces the player's profile. What its ticket signed stays, and cannot be set to another value.</summary>
        public bool SetProfile(Profile profile)
        {
            using Lease scene = Hold();
            using var scratch = new Scratch();
            return Native.Done(Native.tks_scene_set_profile(scene.Pointer, Profile.Write(profile, scratch)));
        }

        /// <summary>
        /// Sends a game-defined message of up to 4 KiB: chat, an emote, a skill's effect. It arrives once, or else
        /// <see cref="Refused"/> or <see cref="Undelivered"/> follows.
        /// </summary>
        public bool Send(Audience audience, uint kind, ReadOnlySpan<byte> data)
        {
            using Lease scene = Hold();
            fixed (byte* bytes = &MemoryMarshal.GetReference(data))
            {
                return Native.Done(
                    Native.tks_scene_send(scene.Pointer, (uint)audience.kind, audience.id, kind, bytes, (nuint)data.Length));
            }
        }

        /// <summary>
        /// Asks to go elsewhere; a team's leader can ask for all of the team who are logged in. The answer is
        /// <see cref="Placed"/> or <see cref="Jumped"/>, perhaps after <see cref="Casting"/>, or else <see cref="TransferRefused"/>.
        /// </summary>
        public bool Transfer(Destination destination, bool team = false)
        {
            using Lease scene = Hold();
            TksDestination raw = destination.raw;
            raw.team = Native.Bool(team);
            return Native.Done(Native.tks_scene_transfer(scene.Pointer, &raw));
        }

        /// <summary>Removes the player at once. The answer is <see cref="Closed"/>.</summary>
        public void LogOut()
        {
            using Lease scene = Hold();
            Native.Done(Native.tks_scene_log_out(scene.Pointer));
        }

        private protected override Status Exchange(IntPtr self) => Native.tks_scene_poll(self);

        private protected override void RaiseDue(IntPtr self)
        {
            TksSceneEvent* next;
            while (!IsDisposed && Native.Done(Native.tks_scene_next_event(self, &next)))
            {
                if (next->kind == TksSceneEventKind.TeamChanged)
                {
                    var told = new TeamView(&next->body.team_changed);
                    Team = told.Members.IsEmpty ? null : new Team(told);
                }
                Raise(next);
            }
            TksSceneView* view;
            Native.Done(Native.tks_scene_view(self, &view));
            poses.CopyFrom(view->poses, view->poses_count);
        }

        private bool Report(TksSceneMotion motion)
        {
            using Lease scene = Hold();
            return Native.Done(Native.tks_scene_report(scene.Pointer, &motion));
        }
    }
}
