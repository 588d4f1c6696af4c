"""The outside methods, written anew from their papers. Each module's class `Model` is one."""
