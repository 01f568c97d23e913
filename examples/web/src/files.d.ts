// The bundler gives a table as its text.
declare module '*.csv' {
  const text: string;
  export default text;
}

// It gives a Tiled map as its JSON.
declare module '*.tmj' {
  const map: {
    tilewidth: number;
    layers: { objects: { name: string; type: string; x: number; y: number; width: number; height: number }[] }[];
  };
  export default map;
}
