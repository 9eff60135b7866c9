# Completion of bulkhead for PowerShell.
Register-ArgumentCompleter -Native -CommandName bulkhead, bulkhead.exe -ScriptBlock {
    param($word, $command, $cursor)
    $program, $before = @($command.CommandElements | Where-Object { $_.Extent.EndOffset -lt $cursor } | ForEach-Object { $_.Extent.Text })
    $arguments = @('complete', "--word=$word", '--') + @($before | Where-Object { $_ })
    $flag = if ($word -match '^--[^=]+=') { $Matches[0] } else { '' }
    # Given no choices, PowerShell completes paths.
    & $program.Trim('"', "'") @arguments 2>$null | Select-Object -Skip 1 | ForEach-Object {
        $choice, $help = $_ -split "`t"
        [System.Management.Automation.CompletionResult]::new("$flag$choice", $choice, 'ParameterValue', "$help ")
    }
}
