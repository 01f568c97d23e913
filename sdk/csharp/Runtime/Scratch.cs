#nullable enable
using System;
using System.Collections.Generic;
using System.Runtime.InteropServices;
using System.Text;

namespace Tickshard
{
    /// <summary>Native memory for the arguments of one call. No call that is made every frame needs it.</summary>
    internal sealed unsafe class Scratch : IDisposable
    {
        private readonly List<IntPtr> blocks = new List<IntPtr>();

        public T* Array<T>(int count) where T : unmanaged
        {
            IntPtr block = Marshal.AllocHGlobal(checked(Math.Max(count, 1) * sizeof(T)));
            blocks.Add(block);
            return (T*)block;
        }

        public T* One<T>(T value) where T : unmanaged
        {
            T* place = Array<T>(1);
            *place = value;
            return place;
        }

        /// <summary>Null stays null, which the library refuses by name where it is not allowed.</summary>
        public byte* Text(string? text)
        {
            if (text == null)
            {
                return null;
            }
            Native.RequireNoNul(text);
            byte[] bytes = Encoding.UTF8.GetBytes(text + '\0');
            byte* place = Array<byte>(bytes.Length);
            Marshal.Copy(bytes, 0, (IntPtr)place, bytes.Length);
            return place;
        }

        public void Dispose() => blocks.ForEach(Marshal.FreeHGlobal);
    }
}
