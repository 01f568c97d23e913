// The few of Unity's names that the package and its sample use, with nothing behind them.
namespace UnityEngine
{
    public struct Vector3
    {
        public float x, y, z;

        public Vector3(float x, float y, float z) => (this.x, this.y, this.z) = (x, y, z);
    }

    public struct Quaternion
    {
        public Quaternion(float x, float y, float z, float w) { }

        public static Quaternion Euler(float x, float y, float z) => default;
    }

    public class Object
    {
        public string name;

        public static T Instantiate<T>(T original) where T : Object => original;

        public static void Destroy(Object target) { }
    }

    public class Transform
    {
        public Vector3 position, eulerAngles;
        public bool hasChanged;

        public void SetPositionAndRotation(Vector3 position, Quaternion rotation) { }
    }

    public class GameObject : Object
    {
        public Transform transform;
    }

    public class MonoBehaviour : Object
    {
        public Transform transform;
    }

    public static class Time
    {
        public static float time;
    }

    public static class Debug
    {
        public static void LogWarning(object message) { }
    }
}
