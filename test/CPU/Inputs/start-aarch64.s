// Exits with the status that check() returns.
.globl _start
_start:
  bl check
  mov x8, 93
  svc 0
