/* The emulator maps these two sections where they lie. Address 0 stays unmapped, so that NULL faults. */
MEMORY {
    flash (rx) : ORIGIN = 0x00010000, LENGTH = 4M
    ram (rw) : ORIGIN = 0x21000000, LENGTH = 64M
}

SECTIONS {
    .flash : { *(.text .text.* .rodata .rodata.* .srodata .srodata.*) } > flash
    .ram : { *(.data .data.* .sdata .sdata.* .bss .bss.* .sbss .sbss.* COMMON) } > ram
    /DISCARD/ : { *(.ARM.exidx* .ARM.extab* .eh_frame* .debug*) }
}
