using System.Collections.Generic;
using Tickshard;
using UnityEngine;

/// <summary>Put it on the player's object. It reports where that is, and shows a figure for everyone in view.</summary>
public class City : MonoBehaviour
{
    private const float ReportPeriod = 0.1f;

    public string server = "127.0.0.1:7400";
    public int player = 1;
    public GameObject figure;

    private readonly Dictionary<Who, GameObject> figures = new Dictionary<Who, GameObject>();
    private SceneConnection city;
    private float nextReport;
    private bool moving;

    private async void Start()
    {
        // A real game passes Login.Ticket what its backend signed.
        city = await SceneConnection.ConnectAsync(server, Login.Development(1, (ulong)player, new Profile($"Guest {player}")));
        if (this == null)
        {
            city.Dispose();
            return;
        }
        city.Placed += Place;
        city.Jumped += e => transform.position = e.Position;
        city.Corrected += e => transform.position = e.Position;
        city.Appeared += e =>
        {
            GameObject other = figures[e.Who] = Instantiate(figure);
            other.name = e.Profile.Name;
        };
        city.Left += e =>
        {
            figures.Remove(e.Who, out GameObject other);
            Destroy(other);
        };
        city.Refused += e => Debug.LogWarning(e.Detail);
        city.Closed += e => Debug.LogWarning(e.Detail);
    }

    private void Place(Placement placement)
    {
        foreach (GameObject other in figures.Values)
        {
            Destroy(other);
        }
        figures.Clear();
        transform.position = placement.Position;
        if (placement.Load)
        {
            // A real game loads the map first.
            city.Ready();
        }
    }

    private void Update()
    {
        if (city == null)
        {
            return;
        }
        if (Time.time >= nextReport)
        {
            if (transform.hasChanged)
            {
                city.ReportMove(transform.position, transform.eulerAngles.y);
            }
            else if (moving)
            {
                city.ReportStop(transform.position, transform.eulerAngles.y);
            }
            (moving, transform.hasChanged, nextReport) = (transform.hasChanged, false, Time.time + ReportPeriod);
        }
        city.Poll();
        foreach (ScenePose pose in city.Poses)
        {
            figures[pose.Who].transform.SetPositionAndRotation(pose.Position, Quaternion.Euler(0, pose.Facing, 0));
        }
    }

    private void OnDestroy()
    {
        city?.LogOut();
        city?.Dispose();
    }
}
