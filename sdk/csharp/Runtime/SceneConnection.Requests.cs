#nullable enable
namespace Tickshard
{
    // The requests about matches and teams.
    public sealed unsafe partial class SceneConnection
    {
        /// <summary>
        /// Looks for a seat; a team's leader can take along all members who are logged in. Once that is granted the player
        /// has an entry, of which <see cref="EntryChanged"/> tells.
        /// </summary>
        /// <returns>
        /// The number that <see cref="RequestGranted"/> or <see cref="RequestRefused"/> names. It is null while 8 requests
        /// wait for their answers, and after <see cref="Closed"/>. A request is carried out once, even if the stream breaks.
        /// </returns>
        public uint? Search(Search search, bool team = false)
        {
            using Lease scene = Hold();
            using var scratch = new Scratch();
            uint request;
            return Numbered(Native.tks_scene_search(scene.Pointer, search.Write(team, scratch), &request), request);
        }

        /// <summary>Ends the player's entry, or declines its match. Once that is granted, no seat comes of the entry.</summary>
        /// <returns>The request's number, or null if it cannot be made now.</returns>
        public uint? CancelSearch()
        {
            using Lease scene = Hold();
            uint request;
            return Numbered(Native.tks_scene_cancel_search(scene.Pointer, &request), request);
        }

        /// <summary>Accepts the match of an entry that is <see cref="EntryState.Accepting"/>.</summary>
        /// <returns>The request's number, or null if it cannot be made now.</returns>
        public uint? AcceptMatch()
        {
            using Lease scene = Hold();
            uint request;
            return Numbered(Native.tks_scene_accept_match(scene.Pointer, &request), request);
        }

        /// <summary>
        /// Asks for a page of the public rooms of a type that have these values. <paramref name="after"/> is 0, or the
        /// <see cref="RoomPage.Next"/> of the page before. The answer is <see cref="RoomsListed"/> or <see cref="RequestRefused"/>.
        /// </summary>
        /// <returns>The request's number, or null if it cannot be made now.</returns>
        public uint? ListRooms(string roomType, ulong after = 0, params (string Name, string Value)[] values)
        {
            using Lease scene = Hold();
            using var scratch = new Scratch();
            var query = new TksRoomQuery { room_type = scratch.Text(roomType), after = after };
            query.values = MatchValue.Write(values, scratch, out query.values_count);
            uint request;
            return Numbered(Native.tks_scene_list_rooms(scene.Pointer, &query, &request), request);
        }

        /// <summary>Makes a team, which this player leads. <see cref="TeamChanged"/> brings its code.</summary>
        /// <returns>The request's number, or null if it cannot be made now.</returns>
        public uint? CreateTeam()
        {
            using Lease scene = Hold();
            uint request;
            return Numbered(Native.tks_scene_create_team(scene.Pointer, &request), request);
        }

        /// <summary>Sends a player of the same zone the event <see cref="Invited"/>, with the team's code.</summary>
        /// <returns>The request's number, or null if it cannot be made now.</returns>
        public uint? Invite(ulong player)
        {
            using Lease scene = Hold();
            uint request;
            return Numbered(Native.tks_scene_invite(scene.Pointer, player, &request), request);
        }

        /// <summary>Joins the team that has this code.</summary>
        /// <returns>The request's number, or null if it cannot be made now.</returns>
        public uint? JoinTeam(string code)
        {
            using Lease scene = Hold();
            using var scratch = new Scratch();
            uint request;
            return Numbered(Native.tks_scene_join_team(scene.Pointer, scratch.Text(code), &request), request);
        }

        /// <summary>Leaves the team. If the player led it, the next member does now.</summary>
        /// <returns>The request's number, or null if it cannot be made now.</returns>
        public uint? LeaveTeam()
        {
            using Lease scene = Hold();
            uint request;
            return Numbered(Native.tks_scene_leave_team(scene.Pointer, &request), request);
        }

        /// <summary>For the leader: puts a member out, and gives the team a new code.</summary>
        /// <returns>The request's number, or null if it cannot be made now.</returns>
        public uint? RemoveMember(ulong player)
        {
            using Lease scene = Hold();
            uint request;
            return Numbered(Native.tks_scene_remove_member(scene.Pointer, player, &request), request);
        }

        /// <summary>For the leader: has another member lead.</summary>
        /// <returns>The request's number, or null if it cannot be made now.</returns>
        public uint? PassLead(ulong player)
        {
            using Lease scene = Hold();
            uint request;
            return Numbered(Native.tks_scene_pass_lead(scene.Pointer, player, &request), request);
        }

        /// <summary>Arguments are evaluated in order, so the call that gave the status has written the number.</summary>
        private static uint? Numbered(Status status, uint request) => Native.Done(status) ? request : (uint?)null;
    }
}
