(* The two generators of java.util that the scenarios use, so that both languages do the same work. *)

(* Rejects the draws that would make small results likelier, as both generators do. *)
let rec below bound next31 state =
  let draw = next31 state in
  let result = draw mod bound in
  if draw - result + bound - 1 > 0x7fff_ffff then below bound next31 state else result

let is_power_of_two bound = bound land (bound - 1) = 0

module Splittable = struct
  (* Bytes hold the 64-bit seed without a box, so that drawing allocates nothing. *)
  let create seed =
    let state = Bytes.create 8 in
    Bytes.set_int64_le state 0 (Int64.of_int seed);
    state

  let next32 state =
    let open Int64 in
    let z = add (Bytes.get_int64_le state 0) 0x9e3779b97f4a7c15L in
    Bytes.set_int64_le state 0 z;
    let z = mul (logxor z (shift_right_logical z 33)) 0x62a9d9ed799705f5L in
    to_int (shift_right_logical (mul (logxor z (shift_right_logical z 28)) 0xcb24d0a5c88c35b3L) 32)

  let next31 state = next32 state lsr 1
  let int state bound = if is_power_of_two bound then next32 state land (bound - 1) else below bound next31 state
end

module Linear = struct
  let multiplier = 0x5deece66d
  let create seed = ref (seed lxor multiplier)

  let next31 state =
    state := ((!state * multiplier) + 11) land ((1 lsl 48) - 1);
    !state lsr 17

  let int state bound = if is_power_of_two bound then (bound * next31 state) lsr 31 else below bound next31 state
end
