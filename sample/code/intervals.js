// Work out when a room is free, given bookings that may overlap.
// Each booking is a pair of minutes since midnight, and its end is exclusive.

function mergeBookings(bookings) {
  const sorted = [...bookings].sort((a, b) => a[0] - b[0]);
  const merged = [];
  for (const [start, end] of sorted) {
    const last = merged[merged.length - 1];
    if (last && start <= last[1]) {
      last[1] = Math.max(last[1], end);
    } else {
      merged.push([start, end]);
    }
  }
  return merged;
}

function freeSlots(bookings, opens, closes) {
  const slots = [];
  let cursor = opens;
  for (const [from, until] of mergeBookings(bookings)) {
    if (from >= closes) break;
    if (from > cursor) slots.push([cursor, from]);
    cursor = Math.max(cursor, until);
  }
  if (cursor < closes) slots.push([cursor, closes]);
  return slots;
}

module.exports = { mergeBookings, freeSlots };
