// What the merchant sells.

export const SHOP = [
  { item: 'boots', title: 'Swift boots', effect: 'Walk faster', price: 10 },
  { item: 'sword', title: 'Bright sword', effect: 'Fell a slime in one blow', price: 15 },
];

/** How near to the merchant a player has to be. */
export const SHOP_REACH = 3;
